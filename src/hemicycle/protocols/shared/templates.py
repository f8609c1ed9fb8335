"""Prompts, personas and roles, kept as Markdown files. Text from users and models goes in only as values."""

import difflib
import hashlib
import json
import re
import tomllib
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from hemicycle.core.call import Conversation, Message
from hemicycle.core.errors import InputError
from hemicycle.core.locale import say
from hemicycle.core.models import Tier
from hemicycle.core.plan import Persona
from hemicycle.core.text import normalised, one_line
from hemicycle.rules.citations import fenced

if TYPE_CHECKING:
    import jinja2

_MESSAGE = re.compile(r"^=== (system|user|assistant)\n", re.M)

IDS = ("pragmatist", "devils-advocate", "risk-analyst", "technical-expert", "innovator")

AUTHORS = ("adversary", "pragmatist", "divergent", "systematist")
"""The council's roles that give an opinion. A standard question has the first two."""


class _Verbatim(str):
    pass


def render(name: str, **values: object) -> str:
    text = _environment().get_template(f"{name}.md").render(**values)
    return text.strip()


def chat(name: str | Path, **values: object) -> Conversation:
    """A file of several messages, each under a line such as `=== user`. It is split before any value goes in."""
    return tuple(Message(role, template.render(**values).strip()) for role, template in _messages(name))


@cache
def _messages(name: str | Path) -> list[tuple[Any, "jinja2.Template"]]:
    file = name if isinstance(name, Path) else Path(__file__).parent.parent / f"{name}.md"
    if not file.is_file():
        raise InputError(f"There is no prompt file {file}. Correct its path in the protocol's `Variant`.")
    _, *parts = _MESSAGE.split(file.read_text(encoding="utf-8"))
    return [(role, _environment().from_string(text)) for role, text in zip(parts[::2], parts[1::2], strict=True)]


def _as_question(text: str) -> _Verbatim:
    """The question reaches models exactly as written, so its fence takes a name that the text does not use."""
    tag = "question"
    while f"{tag}>" in text.lower():
        tag = "question-" + hashlib.sha256((tag + text).encode()).hexdigest()[:6]
    return _Verbatim(f"<{tag}>\n{text}\n</{tag}>")


def _fenced(value: object) -> object:
    """Keep every inserted value from opening or closing the tags that mark material."""
    return fenced(value) if isinstance(value, str) and not isinstance(value, _Verbatim) else value


@cache
def _environment() -> "jinja2.Environment":
    import jinja2

    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent.parent),
        undefined=jinja2.StrictUndefined,
        finalize=_fenced,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    # No prompt uses them, and they are copied for each one that is rendered.
    environment.globals.clear()
    environment.filters.update(
        as_question=_as_question, verbatim=_Verbatim, one_line=one_line, as_json=partial(json.dumps, ensure_ascii=False)
    )
    return environment


def built_in(persona_id: str, language: str | None) -> Persona:
    header, description = _read(persona_id)
    name = header.get((language or "").partition("-")[0], header["en"])
    return Persona(id=persona_id, name=name, icon=header["icon"], description=description)


def chosen(text: str, language: str | None) -> Persona:
    """A built-in persona by its id or its name in either language; any other text is the user's own persona."""
    for persona_id in IDS:
        header, _ = _read(persona_id)
        if _letters(text) in (_letters(persona_id), _letters(header["en"]), _letters(header["fr"])):
            return built_in(persona_id, language)
    if " " not in text and (near := difflib.get_close_matches(text.lower(), IDS, n=1, cutoff=0.8)):
        raise InputError(
            f"There is no persona {text!r}. Did you mean {near[0]}? Describe your own in two words or more."
        )
    name = text if len(text) <= 40 and text.isprintable() else say("custom_persona", language)
    return Persona(id="custom", name=name, icon="🎭", description=text)


@cache
def _read(persona_id: str) -> tuple[dict[str, str], str]:
    _, header, body = (Path(__file__).parent / "personas" / f"{persona_id}.md").read_text(encoding="utf-8").split("+++")
    return tomllib.loads(header), body.strip()


def _letters(text: str) -> str:
    return re.sub(r"[\W_]", "", normalised("NFD", text.lower()))


@dataclass(frozen=True)
class Role:
    tier: Tier
    persona: Persona


@cache
def role(protocol: str, name: str, language: str | None) -> Role:
    _, head, body = (
        (Path(__file__).parent.parent / protocol / "roles" / f"{name}.md").read_text(encoding="utf-8").split("+++")
    )
    header = tomllib.loads(head)
    title = header["fr" if (language or "").partition("-")[0] == "fr" else "en"]
    persona = Persona(id=name, name=title, icon=header["icon"], description=body.strip(), brief=header["brief"])
    return Role(header["tier"], persona)
