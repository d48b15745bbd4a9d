"""Passes that rewrite valid HLO of today into the part of it that converts to StableHLO."""
