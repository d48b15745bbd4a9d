"""The database, the blobs, and the wake-ups between processes that share them."""
