"""Grounding suites, conventions and geometry."""
