"""From a reply to called, held or refused."""
