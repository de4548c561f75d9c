"""The conditional logit, and the rates and tests drawn from it."""
