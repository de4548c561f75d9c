"""killbench's tables and page."""
