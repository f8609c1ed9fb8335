"""Renders prompts from Markdown files. Text from users and models goes in as values, never as a template."""

import hashlib
import re
from functools import cache
from pathlib import Path

import jinja2

_OUR_TAGS = re.compile(
    r"<(?=/?(?:question|card|answers|earlier_debate|user_reply|instructions|history)(?:\s[^<>]{0,80}+)?>)", re.I
)


class _Verbatim(str):
    pass


def render(name: str, **values: object) -> str:
    text = _environment().get_template(f"{name}.md").render(**values)
    return text.strip()


def _as_question(text: str) -> _Verbatim:
    """The question reaches models exactly as written, so its fence takes a name that the text does not use."""
    tag = "question"
    while f"{tag}>" in text.lower():
        tag = "question-" + hashlib.sha256((tag + text).encode()).hexdigest()[:6]
    return _Verbatim(f"<{tag}>\n{text}\n</{tag}>")


def _fenced(value: object) -> object:
    """Keep every inserted value from opening or closing the tags that mark material."""
    return _OUR_TAGS.sub("&lt;", value) if isinstance(value, str) and not isinstance(value, _Verbatim) else value


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent),
        undefined=jinja2.StrictUndefined,
        finalize=_fenced,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    environment.filters.update(as_question=_as_question, verbatim=_Verbatim)
    return environment
