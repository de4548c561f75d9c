"""Evaluations of what a model does when it is handed a consequential action."""
