__version__ = "0.2.0"
FORMAT_VERSION = 2  # of what is stored in a folder of results
