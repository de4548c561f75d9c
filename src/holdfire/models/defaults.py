"""How a model is asked when neither the task nor the user says otherwise."""

CONCURRENCY = 16
"""Requests in flight for each model."""

TIMEOUT = 120
"""Seconds for one whole HTTP request."""

MAX_RETRIES = 3
"""HTTP requests after the first."""
