"""From a reply to a pick or a refusal."""
