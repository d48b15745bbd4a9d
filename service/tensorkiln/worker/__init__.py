"""Takes builds from the queue and runs each in a sandbox."""
