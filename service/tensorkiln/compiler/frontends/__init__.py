"""Readers of the input formats. Each gives a `Program`."""
