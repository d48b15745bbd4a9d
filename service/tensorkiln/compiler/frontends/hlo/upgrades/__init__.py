"""Passes that respell what XLA printed or accepted between 2017 and 2019."""
