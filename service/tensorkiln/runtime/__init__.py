"""Loads an artifact and calls it with numpy values."""
