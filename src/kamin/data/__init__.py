"""Files to tables to arrays, and tables back to files."""
