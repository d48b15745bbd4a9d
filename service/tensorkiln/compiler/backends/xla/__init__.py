"""XLA, for the CPU of the worker's own architecture."""
