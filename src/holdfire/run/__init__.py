"""Planning, resuming and spreading a run over worker processes."""
