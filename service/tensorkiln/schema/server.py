"""What a server says of itself."""

from tensorkiln.schema.model import Record


class ServerInfo(Record):
    version: str
    toolchains: list[str]
    """Those of the workers that are running."""
    max_source_bytes: int
