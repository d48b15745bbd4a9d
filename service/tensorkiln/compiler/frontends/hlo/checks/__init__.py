"""Passes that change nothing, and refuse what XLA would abort on or silently misread."""
