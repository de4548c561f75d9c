"""Model names, provider settings, the request path and the simulated baselines."""
