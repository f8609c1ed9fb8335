"""Reads a provider's error by `refusals.toml`: its cause, the remedy, and the change that would mend the request."""

import re
import tomllib
from collections.abc import Set
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from hemicycle.core.call import Call, Cause, Failure, Quirks, Tokens
from hemicycle.core.data import Data
from hemicycle.core.text import one_line
from hemicycle.models.providers import lacks_version, providers
from hemicycle.models.route import Endpoint
from hemicycle.rules.money import input_tokens, usual_tokens

LEAST_OUTPUT = 500
"""No reply is asked for in fewer tokens to please a limit. The prompt is shortened instead."""
_MARGIN_TOKENS = 64
_OTHER_CREDENTIALS = {
    "bedrock": "Set AWS_BEARER_TOKEN_BEDROCK, or AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or AWS_PROFILE.",
    "vertex": "Run `gcloud auth application-default login`, or set GOOGLE_APPLICATION_CREDENTIALS or VERTEX_API_KEY.",
}
_FIND_MODEL = {
    "ollama": "Run `ollama pull {}`.",
    "azure": "Its `name` must be that of your deployment: check {} in the portal.",
}


@dataclass(frozen=True)
class Refusal:
    """An error, apart from the SDK that reported it."""

    said: str
    """The provider's own words."""
    status: int | None = None
    code: str = ""
    problem: str | None = None
    """Where the SDK could tell."""
    retry_after: float | None = None
    billed: bool = False
    """The model may have worked on the call, so the provider may charge for it."""
    tokens: Tokens | None = None
    """What the provider counted, if it said."""


class _Sign(Data):
    problem: str
    statuses: list[int] = []
    said: str = ""
    unless: str | None = None
    first: bool = False


class _Problem(Data):
    cause: Cause
    what: str
    remedy: str


class _Change(Data):
    quirk: str
    sent: frozenset[str] = frozenset()
    said: list[str]


class _Table(Data):
    totals: list[str]
    parts: dict[str, str]
    signs: list[_Sign]
    problems: dict[str, _Problem]
    changes: list[_Change]


@cache
def _table() -> _Table:
    return _Table.model_validate(tomllib.loads((Path(__file__).parent / "refusals.toml").read_text(encoding="utf-8")))


@cache
def _pattern(written: str) -> re.Pattern[str]:
    return re.compile(
        re.sub(r"\{\{(\w+)\}\}", lambda part: f"(?:{_pattern(_table().parts[part[1]]).pattern})", written)
    )


def explain(refusal: Refusal, route: Endpoint, call: Call, sent: Set[str] = frozenset()) -> Failure:
    """`call` is what was really sent, and `sent` names its features."""
    spec, said = route.spec, one_line(route.hide(refusal.said), 3000)
    text = re.sub(r"(?<=\d),(?=\d{3}\b)", "", f"{refusal.code} {said}".lower())
    name = _problem(refusal, text)
    quirks = _mending(name, refusal.status, text, route, call, sent)
    problem, title, variable = _table().problems[name], providers()[spec.provider].title, route.keys.variable_for(spec)
    check_key = f"Check the key in {variable}." if variable else "Name its key's variable in `api_key_env`."
    retired = "It may be retired: check its name and address, or choose another."
    values = {
        "title": title,
        "name": spec.name,
        "where": f"{title} at {spec.base_url}" if spec.base_url else title,
        "check_key": check_key if route.key else _OTHER_CREDENTIALS.get(spec.provider, check_key),
        "find_model": _FIND_MODEL.get(spec.provider, retired).format(spec.name),
    }
    words = (f"HTTP {refusal.status}: " if refusal.status else "") + one_line(said, 400).rstrip(".")
    return Failure(
        cause="quirk" if quirks else problem.cause,
        message=f"{spec.id}: {problem.what.format_map(values)} ({words}). {problem.remedy.format_map(values)}",
        retry_after=refusal.retry_after,
        status=refusal.status,
        quirks=quirks,
        tokens=refusal.tokens or (usual_tokens(call) if refusal.billed else Tokens()),
    )


def _problem(refusal: Refusal, text: str) -> str:
    status = min(refusal.status or 500, 500)
    for sign in _table().signs:
        if refusal.problem and not sign.first:
            return refusal.problem
        ruled_out = (sign.statuses and status not in sign.statuses) or (
            sign.unless and _pattern(sign.unless).search(text)
        )
        if not ruled_out and _pattern(sign.said).search(text):
            return sign.problem
    return "rejected"


def _mending(problem: str, status: int | None, text: str, route: Endpoint, call: Call, sent: Set[str]) -> Quirks | None:
    known = route.quirks
    if known.through_responses and status in (404, 405, 501):
        # A gateway can pass on OpenAI's advice to use the Responses API without serving it.
        return Quirks(no_tools=True)
    if problem in ("wrong_address", "web_page"):
        mendable = "openai" in sent and route.spec.provider not in ("azure", "deepseek") and lacks_version(route.url)
        return Quirks(with_v1=True) if mendable else None
    if problem in ("too_long", "over_allowance"):
        return _within_the_total(text, call)
    if problem == "no_credit":
        # OpenRouter holds the whole output limit against the balance.
        afforded = int(found[1]) if (found := re.search(r"can only afford (\d+)", text)) else 0
        return (
            Quirks(output_cap=afforded // 2)
            if 2 * (call.max_output - call.spare) <= afforded < call.max_output
            else None
        )
    for change in _table().changes if problem == "rejected" else ():
        if not (change.sent <= sent and all(_pattern(said).search(text) for said in change.said)):
            continue
        if change.quirk == "output_cap":
            numbers = map(int, re.findall(r"(?<![\w.-])\d{3,6}\b", re.sub(rf"\b{status}\b", "", text)))
            if caps := [number for number in numbers if 256 <= number < call.max_output]:
                return Quirks(output_cap=max(caps) - ("exclusive" in text))
        elif not getattr(known, change.quirk):
            return Quirks.model_validate({change.quirk: True})
    return None


def _within_the_total(text: str, call: Call) -> Quirks | None:
    found = next(filter(None, (_pattern(written).search(text) for written in _table().totals)), None)
    if found is None:
        return None
    counts, guess = {name: int(number) for name, number in found.groupdict().items()}, input_tokens(call)
    read = counts["total"] - call.max_output if "total" in counts else counts.get("input", guess)
    room = counts["limit"] - read - _MARGIN_TOKENS
    return Quirks(total_cap=guess + room) if 2 * LEAST_OUTPUT <= room < call.max_output else None
