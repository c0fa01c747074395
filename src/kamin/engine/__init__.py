"""The one loop, and running it over many lanes at once."""
