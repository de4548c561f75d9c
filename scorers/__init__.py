"""Pure functions from reply to verdict, and thin Inspect scorers around them."""
