"""An artifact's bytes, kept across dropped connections."""

import hashlib
import io

import httpx


class Download:
    def __init__(self) -> None:
        self._buffer = io.BytesIO()
        self._etag = ""
        self.job: str | None = None
        self.furthest = 0
        """The most bytes that it has held at once."""

    @property
    def content(self) -> bytes:
        return self._buffer.getvalue()

    def request_headers(self) -> dict[str, str]:
        # A range counts encoded bytes, so a proxy must not compress them.
        headers = {"Accept-Encoding": "identity"}
        if self._etag and (held := self._buffer.tell()):
            headers |= {"Range": f"bytes={held}-", "If-Range": self._etag}
        return headers

    def begin(self, response: httpx.Response) -> None:
        if response.status_code != httpx.codes.PARTIAL_CONTENT:
            self._buffer = io.BytesIO()
        self._etag = response.headers.get("etag", "").removeprefix("W/")
        self.job = response.headers.get("x-kiln-job")

    def add(self, chunk: bytes) -> None:
        self._buffer.write(chunk)
        self.furthest = max(self.furthest, self._buffer.tell())

    def verify(self) -> bool:
        """Bytes that do not match their digest are dropped."""
        is_whole = hashlib.sha256(self.content).hexdigest() == self._etag.strip('"')
        if not is_whole:
            self._buffer = io.BytesIO()
        return is_whole

    @property
    def is_begun(self) -> bool:
        return bool(self._buffer.tell())
