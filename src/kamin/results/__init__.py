"""What a fit returns: its tables, its record and its summary."""
