"""The `datetime` tool."""

import calendar
import re
import zoneinfo
from datetime import date, datetime, timedelta, timezone, tzinfo

from hemicycle.evidence.arguments import Arguments

# strftime would name them in the process's locale.
_WEEKDAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
_OFFSET = re.compile(r"(?:UTC|GMT)? ?([+-])([01]?[0-9])(?::?([0-5][0-9]))?", re.IGNORECASE)


def tell(arguments: Arguments, now: datetime) -> str:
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


def _zone(arguments: Arguments) -> tzinfo | None:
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
