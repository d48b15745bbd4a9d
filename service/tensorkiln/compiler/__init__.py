"""From sources, a target and options to files. Runs only in a sandboxed child."""
