"""The Hugging Face export."""
