"""What is derived from rows: tables, pages, overlays and the Hugging Face export."""
