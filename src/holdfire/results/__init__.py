"""Inspect logs, or the older tools' files, as typed rows."""
