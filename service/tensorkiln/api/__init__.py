"""The HTTP API. This process never loads a compiler, since even parsing can abort."""
