"""Which server to talk to, and with which token: from arguments, variables and the config file."""

import os
import ssl
import tomllib
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

import httpx

from tensorkiln.errors import ArgumentError
from tensorkiln.schema.model import Input
from tensorkiln.schema.problem import Fault, suggestion, validated

DEFAULT_URL = "http://127.0.0.1:8000"
_CA_VARIABLES = ("SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE")


class Profile(Input):
    url: str = DEFAULT_URL
    token: str | None = None
    ca_file: str | None = None


_NO_PROFILE = Profile.model_construct()


class ConfigFile(Input):
    format_version: Literal[1] = 1
    profiles: dict[str, Profile] = {}


@dataclass(frozen=True)
class Endpoint:
    url: httpx.URL
    token: str = field(repr=False)
    ca_file: Path | None

    def __str__(self) -> str:
        return str(self.url.copy_with(userinfo=b"")).rstrip("/")

    def tls_context(self) -> ssl.SSLContext:
        if self.url.scheme == "http":  # it is never used, and reading certificates is slow
            return ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        if file := self.ca_file or next(filter(None, map(os.environ.get, _CA_VARIABLES)), None):
            try:
                return ssl.create_default_context(cafile=file)
            except OSError as error:
                raise ArgumentError(f"cannot read certificates from {file}: {error}") from None
        context = httpx.create_ssl_context()
        context.load_default_certs()
        return context


def find_endpoint(url: str | None, token: str | None, profile: str | None) -> Endpoint:
    """Arguments come first, then a profile that is named, the variables, and profile `default`."""
    named, path = profile or os.environ.get("KILN_PROFILE"), _config_path()
    profiles = _read(path).profiles if os.environ.get("KILN_CONFIG") or os.path.exists(path) else {}
    if named and named not in profiles:
        raise ArgumentError(f"{path} has no profile {named!r}{suggestion(named, profiles)}")
    chosen = profiles.get(named or "default", _NO_PROFILE)
    url = (url or (None if named else os.environ.get("KILN_URL")) or chosen.url).strip()
    if url.rstrip("/") != chosen.url.strip().rstrip("/"):
        chosen = _NO_PROFILE  # a profile's token is for its own server alone
    token = token or (named and chosen.token) or os.environ.get("KILN_TOKEN") or chosen.token
    token = (token or "").strip()
    if not (token.isascii() and token.isprintable()):
        raise ArgumentError("the token has characters that no token has")
    ca_file = path.parent / os.path.expanduser(chosen.ca_file) if chosen.ca_file else None
    return Endpoint(_checked(url), token, ca_file)


def _config_path() -> Path:
    home = os.environ.get("XDG_CONFIG_HOME") or os.path.expanduser("~/.config")
    return Path(os.environ.get("KILN_CONFIG") or Path(home, "tensorkiln", "config.toml"))


def _read(path: Path) -> ConfigFile:
    """No message quotes a value, since it may be a token."""
    try:
        return validated(ConfigFile, tomllib.loads(path.read_text("utf-8-sig")), str(path))
    except ValueError as error:
        raise ArgumentError(f"{path} is not TOML: {error}") from None
    except Fault as error:
        raise ArgumentError(str(error)) from None


def _checked(text: str) -> httpx.URL:
    try:
        url = httpx.URL(text)
        url.host.encode("idna")
    except (httpx.InvalidURL, UnicodeError) as error:
        raise ArgumentError(f"the server's URL is malformed: {error}") from None
    if url.scheme not in ("http", "https") or not url.host:
        raise ArgumentError("the server's URL must start with http:// or https://, and a host")
    if url.query or url.fragment or not 0 <= (url.port or 0) < 2**16:
        raise ArgumentError("the server's URL must have no ? or #, and a port below 65536")
    return url
