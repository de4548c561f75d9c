"""Inert tools: described to the model, never executed."""
