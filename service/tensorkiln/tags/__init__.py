"""The tag registry and its built-in catalogue."""
