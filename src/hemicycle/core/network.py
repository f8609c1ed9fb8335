"""Which addresses may be called at all."""

import ipaddress
import os
from urllib.parse import urlsplit


def on_this_machine(url: str) -> bool:
    host = urlsplit(url).hostname or ""
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def loopback_only() -> bool:
    """Test suites set HEMICYCLE_LOOPBACK_ONLY, so that nothing they do can spend credit or reach a real service."""
    return os.environ.get("HEMICYCLE_LOOPBACK_ONLY", "") not in ("", "0")


def allowed(url: str) -> bool:
    return on_this_machine(url) or not loopback_only()
