"""The protocols that are installed, and the options that they take between them."""

import logging
from collections.abc import Mapping, Sequence
from functools import cache
from importlib import import_module
from importlib.metadata import entry_points
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, ValidationError

from hemicycle.core.data import Data, did_you_mean
from hemicycle.core.errors import InputError, Option
from hemicycle.core.plan import Plan
from hemicycle.core.request import BUILT_IN_PROTOCOLS, About, Request, invalid_option, split_names
from hemicycle.core.text import one_line, storable, with_texts
from hemicycle.protocols import added
from hemicycle.protocols.base import Display, Protocol
from hemicycle.rules.answer_schema import usable

GROUP = "hemicycle.protocols"
_JOBS = ("decide", "review", "write", "look up", "test a claim", "label")

log = logging.getLogger("hemicycle")


@cache
def installed() -> dict[str, Protocol]:
    """A package whose protocol is faulty costs a warning, and stops no other."""
    found = {name: _built_in(name) for name in BUILT_IN_PROTOCOLS}
    for entry in sorted(entry_points(group=GROUP), key=lambda entry: entry.name):
        if entry.name not in found:
            try:
                found[entry.name] = added.checked(entry.name, entry.load(), found.values())
            except Exception as error:
                cause = one_line(str(error) if type(error) is ValueError else repr(error))
                log.warning("The protocol %s is left out (%s). Fix or remove its package.", entry.name, cause)
    return found


def by_job() -> dict[str, list[Protocol]]:
    """As they are offered to people."""
    jobs: dict[str, list[Protocol]] = {job: [] for job in _JOBS}
    for protocol in installed().values():
        jobs.setdefault(protocol.job, []).append(protocol)
    return jobs


def protocol_named(name: str) -> Protocol:
    protocol = _built_in(name) if name in BUILT_IN_PROTOCOLS else installed().get(name)
    if protocol is None:
        known = ", ".join(installed())
        cause = f"There is no protocol {one_line(name, 60)!r} here. Install its package, or give "
        raise InputError(cause, Option("protocol"), f" one of: {known}.")
    return protocol


def protocol_of_plan(plan: Plan) -> Protocol:
    """What runs it, which for the lab's small jobs is not the request's protocol."""
    if plan.errand:
        from hemicycle.protocols.errands import ERRANDS

        return ERRANDS[plan.errand.kind]
    return protocol_named(plan.request.protocol)


def display_of(name: str) -> Display:
    """A debate whose protocol is no longer installed is shown without its own sections."""
    if name in BUILT_IN_PROTOCOLS:
        return _built_in(name).display
    protocol = installed().get(name)
    return added.guarded(protocol) if protocol else added.AbsentDisplay()


def _built_in(name: str) -> Protocol:
    """They are entry points too, but are found without: the Docker image copies the source, and has no metadata."""
    protocol: Protocol = import_module(f"hemicycle.protocols.{name}").PROTOCOL
    return protocol


class DeclaredOption(Data):
    """An option as an interface needs to know it."""

    model_config = ConfigDict(json_schema_serialization_defaults_required=True)

    name: str
    type: Literal["boolean", "integer", "number", "string", "array", "object", "schema"]
    help: str
    choices: list[str] = []
    optional: bool = False
    """For a boolean, whether saying no differs from saying nothing."""
    range: str = ""
    """As in 1..20."""
    short: str = ""
    metavar: str = ""
    protocols: list[str] = []
    """Those that take it, if not all do."""
    apart: bool = False
    """Whether it is listed under its protocols."""
    local: bool = False
    """Whether it names something on the caller's machine."""


@cache
def declared_options() -> dict[str, DeclaredOption]:
    protocols = list(installed().values())
    options = _declared_by(Request, protocols)
    for protocol in protocols:
        options |= _declared_by(protocol.Options, [protocol])
    summaries = " ".join(
        f"{f'To {job}: ' * bool(job)}{' or '.join(f'{one.name} ({one.summary})' for one in own)}."
        for job, own in by_job().items()
    )
    options["protocol"] = options["protocol"].model_copy(update={"choices": list(installed()), "help": summaries})
    return options


def _declared_by(model: type[BaseModel], protocols: Sequence[Protocol]) -> dict[str, DeclaredOption]:
    options, schemas = {}, model.model_json_schema(by_alias=False)["properties"]
    for name, declared in model.model_fields.items():
        if name == "question":
            continue
        own = About(declared.description or "", scope="some")
        about = next((one for one in declared.metadata if isinstance(one, About)), own)
        forms = schemas[name].get("anyOf", [schemas[name]])
        schema = next(form for form in forms if form != {"type": "null"})
        least, most = schema.get("minimum", schema.get("exclusiveMinimum")), schema.get("maximum")
        takers = [one.name for one in protocols if name in one.takes or model is one.Options]
        options[name] = DeclaredOption(
            name=name,
            type="schema" if name == "schema" else schema["type"],
            help=about.help,
            choices=schema.get("enum", []),
            optional={"type": "null"} in forms or (declared.default is True and model is not Request),
            range=f"{least:g}..{most:g}" if None not in (least, most) and not about.metavar else "",
            short=about.short,
            metavar=about.metavar,
            protocols=takers if about.scope != "all" else [],
            apart=about.scope == "some",
            local=about.local,
        )
    return options


def checked_request(question: str, options: Mapping[str, Any]) -> Request:
    """A request from a user's values. Raises InputError."""
    common = {name: value for name, value in options.items() if name in Request.model_fields}
    protocol = protocol_named(str(options.get("protocol", "debate")))
    own = {name: _own_value(name, value) for name, value in options.items() if name not in common}
    own = {name: value for name, value in own.items() if value is not None}
    try:
        request = Request.model_validate({**common, "question": question})
        # With their defaults, so that a resume is not swayed by a later version of the package.
        values = protocol.Options.model_validate(own, by_name=True).model_dump(mode="json")
    except ValidationError as error:
        raise invalid_option(error) from None
    request = request.model_copy(update=values)
    request.check_limits(needs_question=protocol.needs_question)
    given = [name for name in common if getattr(request, name) != Request.model_fields[name].default]
    # A client may send every option that it knows, and false is then no choice.
    chosen = [name for name, value in own.items() if value is not False or declared_options()[name].optional]
    for name in (*filter(_is_restricted, given), *chosen):
        if name not in protocol.takes and name not in values:
            takers = declared_options()[name].protocols
            cause = f" is for {in_a_list(takers)}, not for {protocol.name}. Leave it out, or use "
            raise InputError(Option(name), cause, Option("protocol", takers[0]), ".")
    protocol.check(request)
    if request.schema is not None:
        request = request.model_copy(update={"schema": usable(request.schema)})
    return request


def _own_value(name: str, value: object) -> object:
    declared = declared_options()
    if name not in declared:
        hint = " Use Chamber.estimate." if name == "dry_run" else did_you_mean(name, declared)
        raise InputError(f"There is no option `{name}`.{hint} The options are: {', '.join(declared)}.")
    listed = declared[name].type == "array" and value is not None
    return with_texts(split_names(value) if listed else value, storable)


def with_implied_question(given: Any) -> Any:
    """A caller's JSON, in which a protocol that needs no question may have been given none."""
    protocol = installed().get(str(given.get("protocol"))) if isinstance(given, dict) else None
    return {"question": "", **given} if protocol and not protocol.needs_question else given


def in_a_list(names: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))


def _is_restricted(name: str) -> bool:
    return any(isinstance(one, About) and one.scope != "all" for one in Request.model_fields[name].metadata)
