"""Pictures and pages, from result tables."""
