"""Relay text, evaluated at compile time into StableHLO."""
