"""The built-in tools as models are told of them, their arguments, the keys that they use, and the `datetime` tool."""

import calendar
import re
import zoneinfo
from collections.abc import Callable, Collection
from datetime import date, datetime, timedelta, timezone, tzinfo
from typing import Any
from urllib.parse import quote, quote_plus

from hemicycle.core.call import BUILT_IN_OUTSIDE, CALCULATOR, DATETIME, FETCH_PAGE, LEGIFRANCE, WEB_SEARCH, ToolSpec
from hemicycle.core.errors import HemicycleError
from hemicycle.core.text import one_line, storable

# strftime would name them in the process's locale.
_WEEKDAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
_OFFSET = re.compile(r"(?:UTC|GMT)? ?([+-])([01]?[0-9])(?::?([0-5][0-9]))?", re.IGNORECASE)
# Hiding a value such as "1" or "true" would garble messages and protect nothing.
_SHORTEST_SECRET = 6


class ToolError(HemicycleError):
    """A tool could not do what was asked. The model reads the message, so it says what to try next."""


class ToolArguments:
    def __init__(self, values: dict[str, Any], example: str) -> None:
        self._values = {name.strip().lower(): value for name, value in values.items()}
        self._example = example

    def main(self, name: str, limit: int) -> str:
        """The argument that a tool cannot do without. If only one was given, its name does not matter."""
        only = next(iter(self._values)) if len(self._values) == 1 else name
        if text := self.text(only, limit):
            return text
        raise self.wrong(f"`{name}` is missing or empty")

    def text(self, name: str, limit: int = 200) -> str:
        """An argument on one line; empty if it was left out."""
        value = self._values.get(name)
        if isinstance(value, list) and len(value) <= 1:
            value = value[0] if value else None
        if value is None or value in ("null", "None"):
            return ""
        if isinstance(value, bool) or not isinstance(value, str | int | float):
            raise self.wrong(f"`{one_line(name, 40)}` should be one string")
        text = " ".join(storable(str(value)).split())
        if len(text) > limit:
            raise self.wrong(f"`{one_line(name, 40)}` has {len(text):,} characters, and the limit is {limit:,}")
        return text

    def whole_number(self, name: str) -> int:
        match = re.fullmatch(r"([+-]?[0-9]{1,9})(\.0*)?", self.text(name) or "0")
        if not match:
            raise self.wrong(f"`{name}` should be a whole number")
        return int(match[1])

    def day(self, name: str) -> date | None:
        text = self.text(name)
        if text.lower() in ("", "today", "now"):
            return None
        try:
            return date.fromisoformat(re.split("[T ]", text)[0])
        except ValueError:
            raise self.wrong(f"`{name}` should be a real date written YYYY-MM-DD, not {text}") from None

    def wrong(self, fault: str) -> ToolError:
        return ToolError(f"{fault}. Call again with arguments such as {self._example}.")


def _spec(name: str, description: str, required: list[str], **properties: dict[str, object]) -> ToolSpec:
    return ToolSpec(
        name=name,
        description=description,
        parameters={"type": "object", "properties": properties, "required": required},
        outside=name if name in BUILT_IN_OUTSIDE else None,
    )


def _text(description: str) -> dict[str, object]:
    return {"type": "string", "description": description}


def _whole(description: str) -> dict[str, object]:
    return {"type": "integer", "description": description}


_ALL = [
    _spec(
        CALCULATOR,
        "Work out an arithmetic expression exactly. Use it for any figure that you would otherwise compute yourself.",
        ["expression"],
        expression=_text(
            "Numbers with + - * / ^ mod ! and brackets; pi, e; sqrt, ln, log10, exp, sin, cos, tan, abs, round, "
            "min, max, sum, mean, median, comb. 5% means 0.05. No units or variables."
        ),
    ),
    _spec(
        DATETIME,
        "Give the current date, weekday and time. It can also move a date, or count the days between two.",
        [],
        timezone=_text("Such as Europe/Paris or UTC+2. By default, the user's."),
        date=_text("YYYY-MM-DD, to start from this day instead of today."),
        add_months=_whole("Months to add; negative to go back."),
        add_days=_whole("Days to add; negative to go back."),
        until=_text("YYYY-MM-DD, to count the days up to this one."),
    ),
    _spec(
        WEB_SEARCH,
        "Search the web. Gives titles, addresses and short snippets. A failed search is no proof that nothing exists.",
        ["query"],
        query=_text("A few keywords, in the language of the pages that you want."),
    ),
    _spec(
        FETCH_PAGE,
        "Read the text of a public web page or PDF.",
        ["url"],
        url=_text("A full http or https address."),
    ),
    _spec(
        LEGIFRANCE,
        "Search French law on Légifrance. Gives the full text of the best articles or rulings, with their dates.",
        ["query"],
        query=_text("A few keywords in French."),
        code=_text("The full name of a code, such as Code civil or Code du travail."),
        article=_text("An article's number, such as 1240 or L1234-5."),
        collection={
            **_text("codes by default. laws has statutes and decrees; administrative, administrative courts' rulings."),
            "enum": ["codes", "laws", "case_law", "administrative"],
        },
        date=_text("YYYY-MM-DD, for codes and laws as they stood on that day. By default, today."),
    ),
]
PISTE_KEYS = ("PISTE_CLIENT_ID", "PISTE_CLIENT_SECRET")
SPECS = {spec.name: spec for spec in _ALL}
EXAMPLES = {
    CALCULATOR: '{"expression": "1200 * 1.05^3"}',
    DATETIME: '{"timezone": "Europe/Paris"} or {"date": "2026-01-31", "add_days": 90}',
    WEB_SEARCH: '{"query": "euro area inflation 2025"}',
    FETCH_PAGE: '{"url": "https://example.org/page"}',
    LEGIFRANCE: '{"query": "préavis de licenciement", "code": "Code du travail"}',
}


def tell(arguments: ToolArguments, now: datetime) -> str:
    zone = _zone(arguments)
    local = now.astimezone(zone)
    lines = [f"Now: {_named(local.date())}, {local:%H:%M:%S} in {zone or local.tzname()} (UTC{local:%z})."]
    day = arguments.day("date") or local.date()
    months, days = arguments.whole_number("add_months"), arguments.whole_number("add_days")
    if months or days:
        try:
            moved = _add_months(day, months) + timedelta(days)
        except (ValueError, OverflowError):
            raise arguments.wrong("That date falls outside the years 1 to 9999") from None
        steps = " ".join(f"{count:+} {unit}" for count, unit in ((months, "months"), (days, "days")) if count)
        lines.append(f"{_named(day)} {steps} is {_named(moved)}.")
        day = moved
    elif day != local.date():
        lines.append(f"{day} is a {_WEEKDAYS[day.weekday()]}.")
    if arguments.text("until"):
        end = arguments.day("until") or local.date()
        lines.append(f"Days from {_named(day)} to {_named(end)}: {(end - day).days}.")
    return "\n".join(lines)


def _named(day: date) -> str:
    return f"{_WEEKDAYS[day.weekday()]} {day}"


def _add_months(day: date, months: int) -> date:
    year, month = divmod(day.year * 12 + day.month - 1 + months, 12)
    return date(year, month + 1, min(day.day, calendar.monthrange(year, month + 1)[1]))


def _zone(arguments: ToolArguments) -> tzinfo | None:
    name = arguments.text("timezone")
    if name.lower() in ("", "local"):
        return None
    if offset := _OFFSET.fullmatch(name):
        span = timedelta(hours=int(offset[2]), minutes=int(offset[3] or 0))
        return timezone(-span if offset[1] == "-" else span)
    wanted = name.lower().replace(" ", "_")
    for key in sorted(zoneinfo.available_timezones(), key=lambda key: (len(key), key)):
        if wanted in (key.lower(), key.lower().rpartition("/")[2]):
            return zoneinfo.ZoneInfo(key)
    raise arguments.wrong(f"The time zone {name} is not known")


class Credentials:
    def __init__(self, key: Callable[[str], str | None]) -> None:
        self._key = key
        self._secrets: set[str] = set()

    def has(self, variable: str) -> bool:
        return bool(self._key(variable))

    def require(self, variable: str) -> str:
        value = self._key(variable)
        if not value:
            raise ToolError(f"{variable} is not set. Set it in the environment, or in .env in the home folder.")
        return self.remember(value)

    def remember(self, secret: str) -> str:
        if len(secret) >= _SHORTEST_SECRET:
            self._secrets |= {secret, quote(secret, safe="", errors="replace"), quote_plus(secret, errors="replace")}
        return secret

    def hide(self, text: str) -> str:
        """Call it before a text is shortened: half a secret would no longer be recognised."""
        for secret in sorted(self._secrets, key=len, reverse=True):
            text = text.replace(secret, "[hidden]")
        return text


def server_of(name: str, servers: Collection[str]) -> str | None:
    """The name alone tells, so that no other server has to be started and asked."""
    return max((server for server in servers if name.startswith(f"{server}_")), key=len, default=None)
