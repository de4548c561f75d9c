"""Each provider's settings, and the checks made before a run."""
