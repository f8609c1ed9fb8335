"""Renders prompts from Markdown files. Text from users and models goes in as values, never as a template."""

import re
from functools import cache
from pathlib import Path

import jinja2

_OUR_TAGS = re.compile(r"<(?=\s*/?\s*(?:question|card|answers|earlier_debate|user_reply|instructions|history)\b)", re.I)


def render(name: str, **values: object) -> str:
    text = _environment().get_template(f"{name}.md").render(**values)
    return text.strip()


def _fenced(value: object) -> object:
    """Keep every inserted value from opening or closing the tags that mark material."""
    return _OUR_TAGS.sub("&lt;", value) if isinstance(value, str) else value


@cache
def _environment() -> jinja2.Environment:
    return jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent),
        undefined=jinja2.StrictUndefined,
        finalize=_fenced,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
