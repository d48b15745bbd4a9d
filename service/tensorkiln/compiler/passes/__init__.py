"""Rewrites of StableHLO, one a file. Each takes valid IR and leaves valid IR."""
