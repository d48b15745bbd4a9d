"""The SDK behind a proxy that misbehaves on cue."""

import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx
import pytest

from tensorkiln import Client, IntegrityError, ServerError, UnreachableError, load
from tests.support.programs import adder
from tests.support.server import TARGET


@pytest.fixture
def faults():
    return []


@pytest.fixture
def proxy(server, faults):
    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers["content-length"]))
            fault = faults.pop(0) if faults else None
            if fault == "drop":
                return
            if fault == "502":
                self.send_error(502)
                return
            headers = {"Content-Type": self.headers["content-type"]}
            reply = httpx.post(server.url + self.path, content=body, headers=headers, timeout=300)
            self.send_response(reply.status_code)
            for name, value in reply.headers.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(reply.content[::-1] if fault == "corrupt" else reply.content)

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as listener:
        threading.Thread(target=listener.serve_forever, args=[0.01], daemon=True).start()
        yield f"http://127.0.0.1:{listener.server_port}"
        listener.shutdown()


def test_transient_faults_are_retried(proxy, faults):
    faults += ["drop", "502", "corrupt"]
    with Client(proxy) as client:
        assert load(client.compile(adder(41), TARGET))([0, 1]).tolist() == [41, 42]
    assert faults == []


@pytest.mark.parametrize(
    ("fault", "error"),
    [("drop", UnreachableError), ("502", ServerError), ("corrupt", IntegrityError)],
)
def test_lasting_faults_are_raised_as_ours(proxy, faults, fault, error):
    faults += [fault] * 3
    with Client(proxy, retries=1) as client, pytest.raises(error):
        client.compile(adder(41), TARGET)
    assert faults == [fault]
