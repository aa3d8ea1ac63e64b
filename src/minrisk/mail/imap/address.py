"""Read an account's URL, and refuse one that would give its password away."""

from ipaddress import ip_address
from typing import NamedTuple
from urllib.parse import unquote, urlsplit

from minrisk.base.errors import MinriskError
from minrisk.base.messages import refusal

_PORTS = {"imaps": 993, "imap": 143}


class Address(NamedTuple):
    """Where an account is, and whose it is."""

    user: str
    host: str
    port: int
    uses_tls: bool

    def identity(self) -> str:
        """Return what tells the account from others. On loopback, each port is another tunnel."""
        port = f":{self.port}" if _is_loopback(self.host) else ""
        return f"{self.user}@{self.host}{port}"


def parse_address(url: str) -> Address:
    """Return the parts of the URL. No error repeats it, as it may hold a password.

    >>> parse_address("imaps://ann@example.org@mail.example.org")
    Address(user='ann@example.org', host='mail.example.org', port=993, uses_tls=True)
    """
    malformed = MinriskError("Write the account as imaps://USER@HOST, or imaps://USER@HOST:PORT.")
    try:
        parts = urlsplit(url)
        port = parts.port
        host = (parts.hostname or "").encode("idna").decode()
    except ValueError:
        raise malformed from None
    if parts.password is not None:
        raise refusal(
            "The URL holds a password, which other programs can read there. Take it out, and give "
            "{--password-command} or set MINRISK_IMAP_PASSWORD."
        )
    user = unquote(parts.username or "")
    has_more = parts.path.strip("/") or parts.query or parts.fragment
    if parts.scheme not in _PORTS or not user or not user.isprintable() or not host or has_more:
        raise malformed
    uses_tls = parts.scheme == "imaps"
    if not uses_tls and not _is_loopback(host):
        raise MinriskError(
            "imap:// sends the password and the mail unencrypted, so it is allowed only on "
            "loopback. Use imaps://."
        )
    return Address(user=user, host=host, port=port or _PORTS[parts.scheme], uses_tls=uses_tls)


def _is_loopback(host: str) -> bool:
    """Return whether the host is this machine, without trusting a name server."""
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
