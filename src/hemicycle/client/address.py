"""Which server to call, and with which token."""

import re
from urllib.parse import urlsplit

from hemicycle.core.errors import SettingsError
from hemicycle.core.settings import allowed, home_folder
from hemicycle.models.keys import Keys

_EXAMPLE = "http://127.0.0.1:8000"


def configured_url() -> str | None:
    """None means that debates are held on this machine."""
    keys = Keys(home_folder())
    return keys.address("HEMICYCLE_URL") or keys.address("ADVICEROOM_URL")


def server_url(given: str | None) -> str:
    """The server's root. A bad address is never quoted: it may hold a password, or be the token given by mistake."""
    url = configured_url() if given is None else given.strip()
    if not url:
        raise SettingsError(f"No server address is set. Set HEMICYCLE_URL to its address, such as {_EXAMPLE}.")
    if not _well_formed(url):
        raise SettingsError(
            f"The server's address cannot be used. Write HEMICYCLE_URL like {_EXAMPLE}, with no password or query."
        )
    if not allowed(url):
        raise SettingsError(f"HEMICYCLE_LOOPBACK_ONLY is set, so {url} is not called. Unset it to go on.")
    return _root(url)


def token_for(url: str, given: str | None) -> str | None:
    keys = Keys(home_folder())
    token = keys.key("HEMICYCLE_TOKEN") if given is None else given.strip()
    # The token of one server is not shown to another.
    if token is None and _root(keys.address("ADVICEROOM_URL") or url) == url:
        token = keys.key("ADVICEROOM_TOKEN")
    if token and not re.fullmatch(r"[ -~]{1,4096}", token):
        raise SettingsError("The token has an invalid character, or is too long. Copy it again.")
    return token or None


def _root(url: str) -> str:
    """People paste the address of the console, or the one that they gave an MCP client."""
    return re.sub(r"(?<!/)/(admin|admin/api|api/v1|mcp)$", "", url.rstrip("/"))


def _well_formed(url: str) -> bool:
    try:
        parts = urlsplit(url)
        named = bool(parts.hostname) and parts.port != 0
    except ValueError:
        return False
    return named and parts.scheme in ("http", "https") and url.isprintable() and not re.search(r"[\s@?#\\]", url)
