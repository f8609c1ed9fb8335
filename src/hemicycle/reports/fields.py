"""A typed answer, for a reader: its headline, where it stands, and the count for each field."""

from hemicycle.core.blocks import Roster, Section, Table
from hemicycle.core.locale import Locale
from hemicycle.core.text import inert_line, one_line
from hemicycle.core.verdict import FieldCount, Verdict
from hemicycle.rules.answer_schema import ROOT
from hemicycle.rules.values import text_of

_LONGEST_HEADLINE = 240


def has_parts(verdict: Verdict) -> bool:
    """Whether it is an object or a list, of which a vote on the whole says little."""
    return bool(verdict.fields) and (list(verdict.fields) != [ROOT] or (verdict.answer or "").startswith(("[", "{")))


def headline(verdict: Verdict, locale: Locale) -> str:
    if list(verdict.fields) == [ROOT]:
        return inert_line(verdict.answer or "")
    pairs = (locale.say("pair", name=path, value=text_of(field.value)) for path, field in verdict.fields.items())
    return one_line("; ".join(pairs), _LONGEST_HEADLINE)


def standing(verdict: Verdict, locale: Locale) -> list[str]:
    fields, seats = list(verdict.fields.values()), sum(verdict.tally.final.values())
    if has_parts(verdict):
        agreed = sum(field.agreement == 1 for field in fields)
        return [locale.say(verdict.type), locale.say("fields_agreed", agreed=agreed, fields=len(fields))]
    (field,) = fields
    held = [locale.say(verdict.type), locale.say("held_by", votes=round(field.agreement * seats), seats=seats)]
    if field.range is None:
        return held
    least, most = map(_plain, field.range)
    is_median = not verdict.trust.calibrated and 2 * list(field.votes.values()).count(field.value) <= seats
    spread = locale.say("median_of" if is_median else "range_of", least=least, most=most)
    return [spread] if is_median and verdict.type == "dissensus" else [*held, spread]


def _plain(number: float) -> str:
    return text_of(int(number) if number.is_integer() else number)


def section(verdict: Verdict, locale: Locale, roster: Roster) -> Section:
    head = [locale.say(key) for key in ("field", "field_value", "field_agreement", "field_others")]
    rows = [
        [inert_line(path), inert_line(text_of(field.value)), _share(field), _others(field, locale, roster)]
        for path, field in verdict.fields.items()
    ]
    return Section("vote", locale.say("fields"), [Table(head, rows)])


def _share(field: FieldCount) -> str:
    return f"{round(field.agreement * len(field.votes))}/{len(field.votes)}"


def _others(field: FieldCount, locale: Locale, roster: Roster) -> str:
    others = ((seat, vote) for seat, vote in field.votes.items() if vote != field.value)
    return "; ".join(locale.say("pair", name=roster.name(seat), value=text_of(vote)) for seat, vote in others)
