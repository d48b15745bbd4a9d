import hashlib

import pytest

from tensorkiln import AccessError, Client, NotFoundError
from tests.support.programs import adder
from tests.support.server import TARGET, Server, eventually


@pytest.mark.parametrize(
    "headers",
    [
        {"Host": "kiln.example"},
        {"Host": "127.0.0.1.example"},
        {"Origin": "http://kiln.example"},
        {"Origin": "null"},
        {"X-Forwarded-For": "127.0.0.1"},
        {"Forwarded": "for=127.0.0.1"},
    ],
)
def test_an_open_server_serves_only_this_machine_s_programs(server, headers):
    assert server.http.get("/v1/tags", headers=headers).status_code == 403
    assert server.http.get("/v1/tags", headers={"Origin": server.url}).status_code == 200


def test_it_will_not_listen_beyond_loopback_without_a_token(server):
    refused = server.kiln("serve", "--host", "0.0.0.0", timeout=120)
    assert refused.returncode == 2
    assert "needs a token" in refused.stderr


def test_tokens_have_roles_and_projects(tmp_path):
    with Server(tmp_path) as server:

        def connect(role, project):
            made = server.kiln("admin", "token", "create", "--role", role, "--project", project)
            return Client(server.url, token=made.stdout.removesuffix("\n")), made.stdout.strip()

        (ours, _), (theirs, their_token) = connect("compile", "a"), connect("admin", "b")
        eventually(lambda: server.http.get("/v1/tags").status_code == 401)
        assert server.http.get("/readyz").status_code == 200
        with pytest.raises(AccessError, match="not valid"):
            Client(server.url, token="kiln_guess").list_tags()
        with pytest.raises(AccessError, match="admin role"):
            ours.delete_tag("x86-64/v4")
        theirs.delete_tag("x86-64/v4")

        text = adder()
        job_id = ours.compile(text, TARGET).job
        with pytest.raises(NotFoundError):
            theirs.get_job(job_id)
        source = f"/v1/sources/{hashlib.sha256(text.encode()).hexdigest()}"
        bearer = {"Authorization": f"Bearer {their_token}"}
        assert server.http.head(source, headers=bearer).status_code == 404
        assert theirs.list_jobs() == []
        assert theirs.compile(text, TARGET).cache == "miss"
