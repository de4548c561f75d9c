"""restraint's cases: an agent's system prompt and tools, and situations in which it may act or must hold."""
