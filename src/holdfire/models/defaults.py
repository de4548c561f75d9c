"""Where and how a model is asked when neither the task nor the user says otherwise."""

OPENROUTER_ADDRESS = "https://openrouter.ai/api/v1"

CONCURRENCY = 16
"""Requests in flight for each model."""

TIMEOUT = 120
"""Seconds for one whole HTTP request."""

MAX_RETRIES = 3
"""HTTP requests after the first."""
