"""Writes HTML, as which the readers of OpenDocument, RTF and slides hand over their text, looks and tables."""

from collections.abc import Iterable, Mapping
from html import escape

from hemicycle.core.limits import ATTACHED_CHARACTERS
from hemicycle.evidence.documents.content import check_length

_TAGS_A_CHARACTER = 20


TAB = "<tab></tab>"


def tag(name: str, inner: str | Iterable[str], style: Mapping[str, str] | None = None, **attributes: object) -> str:
    """`inner` is HTML already."""
    content = inner if isinstance(inner, str) else "".join(inner)
    if len(content) > _TAGS_A_CHARACTER * ATTACHED_CHARACTERS:
        check_length(len(content) // _TAGS_A_CHARACTER)
    attributes["style"] = ";".join(f"{key}:{value}" for key, value in (style or {}).items() if ";" not in value)
    written = "".join(f' {key}="{escape(str(value))}"' for key, value in attributes.items() if value)
    return f"<{name}{written}>{content}</{name}>"
