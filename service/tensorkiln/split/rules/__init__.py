"""One rule a file, each with a `register(registry)`."""
