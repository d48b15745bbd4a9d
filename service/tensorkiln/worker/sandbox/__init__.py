"""Runs the compiler where it can crash, hang or exhaust memory without harm to others."""
