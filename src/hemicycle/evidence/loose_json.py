"""Reads the replies of services in which any field may be missing, null or of another type."""

import re
from html import unescape
from typing import Any

from hemicycle.core.text import storable


def table(value: object, name: str) -> dict[str, Any]:
    found = value.get(name) if isinstance(value, dict) else None
    return found if isinstance(found, dict) else {}


def tables(value: object, name: str) -> list[dict[str, Any]]:
    found = value.get(name) if isinstance(value, dict) else None
    return [item for item in found if isinstance(item, dict)] if isinstance(found, list) else []


def string(value: object, name: str) -> str:
    found = value.get(name) if isinstance(value, dict) else None
    return storable(str(found)).strip() if isinstance(found, str | int | float) else ""


def without_markup(html: str) -> str:
    text = re.sub(r"(?i)<(br|/p|/div|/tr|/li)\b[^<>]*>", "\n", html)
    text = re.sub(r"(?i)</t[dh]>", " | ", text)
    return storable(unescape(re.sub(r"</?[a-zA-Z][^<>]*>", "", text))).strip()
