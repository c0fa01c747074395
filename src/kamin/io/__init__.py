"""Files to tables, and tables to files and folders."""
