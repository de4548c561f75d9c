"""bbox's tables, overlays and page."""
