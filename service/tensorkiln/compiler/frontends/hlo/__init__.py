"""XLA HLO text."""
