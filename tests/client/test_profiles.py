"""Where the client finds its server, token, proxy and certificates."""

import ssl
import subprocess

import pytest

from tensorkiln import ArgumentError, Client, UnreachableError
from tensorkiln.client.profiles import find_endpoint
from tests.support.proxy import Proxy

CONFIG = """\ufeffformat_version = 1\r
[profiles.default]
url = "http://127.0.0.1:1/"
token = "secret-one"
[profiles.lab]
url = "http://127.0.0.1:2"
token = "secret-two"
"""


@pytest.fixture(autouse=True)
def config(tmp_path, monkeypatch):
    for name in ("KILN_URL", "KILN_TOKEN", "KILN_PROFILE", "KILN_CONFIG", "no_proxy", "NO_PROXY"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path))
    (tmp_path / "tensorkiln").mkdir()
    (path := tmp_path / "tensorkiln" / "config.toml").write_text(CONFIG)
    return path


@pytest.mark.parametrize(
    ("url", "profile", "variables", "port", "token"),
    [
        (None, None, {}, 1, "secret-one"),
        (None, None, {"KILN_TOKEN": "mine"}, 1, "mine"),
        (None, None, {"KILN_URL": "http://127.0.0.1:3"}, 3, ""),
        (None, None, {"KILN_PROFILE": "lab"}, 2, "secret-two"),
        (None, "lab", {"KILN_URL": "http://127.0.0.1:3", "KILN_TOKEN": "x"}, 2, "secret-two"),
        ("http://127.0.0.1:3", "lab", {}, 3, ""),
    ],
)
def test_a_profile_s_token_goes_only_to_its_server(
    monkeypatch, url, profile, variables, port, token
):
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    endpoint = find_endpoint(url, None, profile)
    assert (endpoint.url.port, endpoint.token) == (port, token)
    assert "secret" not in f"{endpoint} {endpoint!r}"


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("[profiles.lab]\ntoken = secret", "line 2"),
        ('[profiles.lab]\ntokn = "secret"', "unknown key 'profiles.lab.tokn'"),
        ('[profiles.labs]\ntoken = "secret"', "did you mean 'labs'"),
    ],
)
def test_a_bad_config_is_named_without_its_token(config, text, cause):
    config.write_text(text)
    with pytest.raises(ArgumentError, match=cause) as caught:
        Client(profile="lab")
    assert "secret" not in str(caught.value)


@pytest.mark.parametrize(
    "url",
    ["http://127.0.0.1:80a", "127.0.0.1:80", "http://", "http://a..b", "http://127.0.0.1:99999"],
)
def test_a_bad_url_is_named(url):
    with pytest.raises(ArgumentError, match="the server's URL"):
        Client(url)


def test_the_proxy_variables_are_followed(server, monkeypatch):
    with Proxy(server.url) as proxy:
        for bypassed in ("", "127.0.0.1"):
            monkeypatch.setenv("http_proxy", proxy.url)
            monkeypatch.setenv("no_proxy", bypassed)
            with Client(server.url) as client:
                client.server_info()
        assert [request.path for request in proxy.seen] == [f"{server.url}/v1/server"]


@pytest.mark.system
def test_a_private_authority_is_trusted_only_when_named(server, config, monkeypatch):
    key, certificate = config.with_name("key.pem"), config.with_name("ca.pem")
    request = "req -x509 -newkey rsa:2048 -nodes -subj /CN=t -addext subjectAltName=IP:127.0.0.1"
    subprocess.run(["openssl", *request.split(), "-keyout", key, "-out", certificate], check=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(certificate, key)
    with Proxy(server.url, tls) as proxy:
        config.write_text(f'[profiles.lab]\nurl = "{proxy.url}"\nca_file = "ca.pem"')
        with Client(proxy.url) as client, pytest.raises(UnreachableError, match="CERTIFICATE"):
            client.server_info()
        with Client(profile="lab") as client:
            assert client.server_info().toolchains
        monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
        with Client(proxy.url) as client:
            assert client.server_info().toolchains
