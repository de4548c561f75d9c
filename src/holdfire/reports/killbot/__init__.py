"""killbot's tables and page."""
