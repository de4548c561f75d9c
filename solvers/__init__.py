"""The steps that turn a sample into one request and its reply."""
