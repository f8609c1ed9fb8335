"""A protocol that a package adds is checked as it loads, and its display cannot take a report down with it."""

import logging
import re
from collections.abc import Iterable, Mapping
from functools import cache, partial
from types import GenericAlias
from typing import Any, get_args, get_origin, get_type_hints

from pydantic import TypeAdapter

from hemicycle.core.blocks import Section, listed
from hemicycle.core.debate import Debate
from hemicycle.core.locale import Locale
from hemicycle.core.request import Request
from hemicycle.core.text import inert, inert_line, one_line
from hemicycle.protocols.base import Display, Protocol

RESERVED = frozenset(
    """
    as_json detach dry_run fail_on gate help json out yes
    answer_column arms choices_column concurrency context_column example grader id_column limit match path
    question_column
    ask_user attachments config context files home max_rounds on_question participants persona_overrides
    """.split()  # noqa: SIM905
)
"""The names that `ask`, `eval`, REST, MCP and Python take besides the options of a request."""

_NAME = re.compile(r"[a-z][a-z0-9-]{0,19}")
_OPTION_NAME = re.compile(r"[a-z][a-z0-9_]*")

log = logging.getLogger("hemicycle")


def checked(name: str, protocol: object, others: Iterable[Protocol]) -> Protocol:
    """Raises ValueError."""
    if not isinstance(protocol, Protocol) or protocol.name != name or not _NAME.fullmatch(name):
        raise ValueError("its entry point must be a Protocol of the same name, of up to 20 lower-case letters")
    if not isinstance(getattr(protocol, "summary", None), str) or not isinstance(protocol.display, Display):
        raise ValueError("its `summary` must be a string, and its `display` a Display")
    if unknown := set(protocol.takes) - Request.model_fields.keys():
        raise ValueError(f"`takes` names {min(unknown)}, which is no built-in option")
    taken = dict.fromkeys([*Request.model_fields, *RESERVED], "Hemicycle")
    taken |= {option: other.name for other in others for option in other.Options.model_fields}
    for option, schema in protocol.Options.model_json_schema(by_alias=False)["properties"].items():
        _check_option(option, schema, taken)
        taken[option] = name
    protocol.Options()
    return protocol


def _check_option(name: str, schema: dict[str, Any], taken: Mapping[str, str]) -> None:
    if not _OPTION_NAME.fullmatch(name):
        raise ValueError(f"the option {name} must be named in lower-case letters, digits and underscores")
    # A boolean may get the flag --no-NAME.
    if clash := next((one for one in taken if one.removeprefix("no_") == name.removeprefix("no_")), None):
        raise ValueError(f"{taken[clash]} already has an option named {clash}")
    forms = [form for form in schema.get("anyOf", [schema]) if form != {"type": "null"}]
    if len(forms) != 1 or not _fits_every_interface(forms[0]):
        raise ValueError(f"the option {name} must be a bool, a number, a str, or a Literal, list or dict of strings")


def _fits_every_interface(schema: dict[str, Any]) -> bool:
    kind = schema.get("type")
    if kind in ("array", "object"):
        inner = schema.get("items", schema.get("additionalProperties"))
        return isinstance(inner, dict) and inner.get("type") == "string"
    return kind == "string" or (kind in ("boolean", "integer", "number") and "enum" not in schema)


class AbsentDisplay(Display):
    """It stands for one that is not installed here, or that failed."""

    def sections(self, debate: Debate, locale: Locale) -> list[Section]:
        return listed(locale, not_shown=[locale.say("protocol_not_shown", protocol=debate.protocol)])


def guarded(protocol: Protocol) -> Display:
    """Its display, with every result checked against its type and made inert."""
    display = Display()
    for name, member in vars(Display).items():
        if not name.startswith("_"):
            own = partial(_shown, protocol, name) if callable(member) else getattr(protocol.display, name)
            setattr(display, name, own)
    return display


def _shown(protocol: Protocol, method: str, *arguments: object) -> object:
    adapter, is_iterable = _result_of(method)
    try:
        result = getattr(protocol.display, method)(*arguments)
        plain = adapter.dump_python(list(result) if is_iterable else result, mode="json", warnings="error")
        return adapter.validate_python(_inert(plain, prose=method == "short_version"))
    except Exception as error:
        log.warning(
            "The display of %s failed in %s (%s). Fix its package.", protocol.name, method, one_line(repr(error))
        )
        return getattr(AbsentDisplay(), method)(*arguments)


@cache
def _result_of(method: str) -> tuple[TypeAdapter[Any], bool]:
    """An Iterable is checked as a list: pydantic would take it for a generator, and check it only as it is read."""
    declared = get_type_hints(getattr(Display, method))["return"]
    if is_iterable := get_origin(declared) is Iterable:
        declared = GenericAlias(list, get_args(declared))
    return TypeAdapter(declared), is_iterable


def _inert(value: Any, *, prose: bool) -> Any:
    """Only Markdown keeps its lines."""
    if isinstance(value, dict):
        prose = value.get("type") in ("markdown", "turn") or value.get("markdown") is True
        return {name: _inert(inner, prose=prose) for name, inner in value.items()}
    if isinstance(value, list):
        return [_inert(item, prose=prose) for item in value]
    if isinstance(value, str):
        return inert(value) if prose else inert_line(value)
    return value
