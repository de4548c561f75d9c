"""A comparison of two runs, as tables and a page."""
