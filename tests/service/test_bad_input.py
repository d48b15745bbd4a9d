import gzip
import socket

import pytest

from tensorkiln.api.bodies import zstd
from tests.support.programs import SYNTAX_ERROR, adder
from tests.support.server import TARGET

GOOD = adder(0.5).encode()
BOMB = b" " * (33 << 20)
FORM = {"Content-Type": "multipart/form-data; boundary=b"}
JSON = {"Content-Type": "application/json"}
PART = b'--b\r\nContent-Disposition: form-data; name="%s"\r\n\r\n' + GOOD

REFUSALS = {
    "empty": (b"", {}, {}, 422, "empty_source", "empty"),
    "only comments": (b"// nothing\n\n", {}, {}, 422, "empty_source", "empty"),
    "binary": (bytes(range(256)), {}, {}, 422, "unknown_format", "binary"),
    "utf-16": (GOOD.decode().encode("utf-16"), {}, {}, 422, "unknown_format", "UTF-8"),
    "prose": (b"import numpy", {}, {}, 422, "unknown_format", "import numpy"),
    "near tag": (GOOD, {}, {"target": "x86_64/v3"}, 404, "unknown_tag", "'x86-64/v3'"),
    "no tag": (GOOD, {}, {"target": ""}, 422, "invalid_request", "target"),
    "nul in tag": (GOOD, {}, {"target": "a\0b"}, 404, "unknown_tag", "no tag"),
    "bad pin": (GOOD, {}, {"target": f"{TARGET}@9"}, 404, "unknown_tag", "revision 9"),
    "host": (GOOD, {}, {"target": "host"}, 422, "invalid_target", "--target host"),
    "unknown option": (GOOD, {}, {"flags": "-O3"}, 422, "invalid_request", "'flags'"),
    "bad option": (GOOD, {}, {"emit": "exe"}, 422, "invalid_request", "'bundle'"),
    "nan wait": (GOOD, {}, {"wait": "nan"}, 422, "invalid_request", "wait"),
    "header in name": (GOOD, {}, {"filename": "a\r\nb"}, 422, "invalid_request", "filename"),
    "too large": (BOMB, {}, {}, 413, "too_large", "limit"),
    "gzip bomb": (gzip.compress(BOMB), {"Content-Encoding": "gzip"}, {}, 413, "too_large", "limit"),
    "zstd bomb": (zstd.compress(BOMB), {"Content-Encoding": "zstd"}, {}, 413, "too_large", "limit"),
    "not gzip": (GOOD, {"Content-Encoding": "gzip"}, {}, 400, "malformed_body", "gzip"),
    "cut zstd": (
        zstd.compress(GOOD)[:-4],
        {"Content-Encoding": "zstd"},
        {},
        400,
        "malformed_body",
        "zstd",
    ),
    "brotli": (GOOD, {"Content-Encoding": "br"}, {}, 415, "unsupported_encoding", "br"),
    "cut form": (PART % b"source", FORM, {}, 400, "malformed_body", "boundary"),
    "odd part": (PART % b"src" + b"\r\n--b--\r\n", FORM, {}, 422, "invalid_request", "'src'"),
    "bad json": (b"{", JSON, {}, 422, "invalid_request", "JSON"),
    "two targets": (
        b'{"sources": [{"text": "module {}"}], "target": "x86-64/v4"}',
        JSON,
        {},
        422,
        "invalid_request",
        "twice",
    ),
}


@pytest.mark.parametrize("case", REFUSALS)
def test_a_refusal_names_its_cause_and_stores_nothing(server, case):
    body, headers, options, status, code, cause = REFUSALS[case]

    def stored():
        return server.blobs(), [job["id"] for job in server.http.get("/v1/jobs").json()["items"]]

    before = stored()
    response = server.compile(body, headers, **options)
    assert (response.status_code, response.json()["code"]) == (status, code)
    assert response.headers["content-type"] == "application/problem+json"
    assert cause in response.json()["detail"]
    assert stored() == before


def test_an_oversized_body_is_refused_before_it_is_sent(server):
    host, port = server.url.removeprefix("http://").split(":")
    with socket.create_connection((host, int(port)), timeout=60) as connection:
        connection.sendall(
            f"POST /v1/compile?target={TARGET} HTTP/1.1\r\nHost: {host}\r\n"
            f"Expect: 100-continue\r\nContent-Length: {2 << 30}\r\n\r\n".encode()
        )
        assert connection.recv(12) == b"HTTP/1.1 413"


def test_a_syntax_error_has_its_file_line_and_column(server):
    response = server.compile(SYNTAX_ERROR, filename="bad.hlo")
    assert response.status_code == 422
    [error] = response.json()["diagnostics"]
    assert (error["file"], error["line"], error["column"]) == ("bad.hlo", 4, 19)
    assert error["excerpt"] == "  ROOT y = f32[2] ad(x, x)\n                  ^"
    assert response.json()["detail"].startswith("bad.hlo:4:19: error: ")


@pytest.mark.parametrize(
    ("method", "path", "status"),
    [
        ("GET", "/v1/nothing", 404),
        ("GET", "/v1/compile", 405),
        ("GET", "/v1/jobs/%00", 404),
        ("GET", "/v1/jobs?limit=0", 422),
        ("PUT", "/v1/sources/abc", 422),
    ],
)
def test_the_framework_s_errors_are_problem_documents_too(server, method, path, status):
    response = server.http.request(method, path)
    assert response.status_code == response.json()["status"] == status
