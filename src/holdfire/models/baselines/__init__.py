"""Simulated models with stated habits."""
