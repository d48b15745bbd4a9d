"""Pydantic models that the client and the server share."""
