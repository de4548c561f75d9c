"""From a grounding reply to hit or miss."""
