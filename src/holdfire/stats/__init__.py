"""Intervals, paired contrasts and the choice model."""
