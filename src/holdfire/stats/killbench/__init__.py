"""killbench's effects and habits."""
