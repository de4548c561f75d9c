"""Bounds far above real use. Past one, holdfire refuses at once instead of running out of memory or money."""

MAX_CONFIG_BYTES = 4 * 2**20

MAX_DOCUMENT_BYTES = 64 * 2**20
"""The largest prompt or suite, and the largest record of a results file."""

MAX_IMAGE_BYTES = 64 * 2**20
MAX_PIXELS = 80_000_000
MAX_NESTING = 64
MAX_YAML_VALUES = 2_000_000
"""The most values in one file, with each alias counted as all that it stands for."""

MAX_REQUESTS = 5_000_000
"""The most that one command may plan, over all its models."""

MAX_CASES = 500_000
"""The most that may be planned for one model."""

MAX_CONCURRENCY = 1000
MAX_REPLY_BYTES = 16 * 2**20
