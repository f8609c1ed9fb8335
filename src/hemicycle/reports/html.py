"""A report as one web page that needs nothing else and loads nothing, with its drawings."""

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import nh3
from jinja2 import Environment, FileSystemLoader, StrictUndefined, pass_context
from jinja2.runtime import Context
from markdown_it.token import Token
from markupsafe import Markup, escape

from hemicycle.core.blocks import Roster, Section
from hemicycle.core.debate import Debate
from hemicycle.core.locale import Locale
from hemicycle.protocols.registry import display_of
from hemicycle.reports import prose
from hemicycle.reports.markdown import to_chat_message, to_markdown
from hemicycle.reports.report import report_of, without_notes
from hemicycle.reports.transcript import course, has_course
from hemicycle.rules.answers import find
from hemicycle.rules.citations import CITATION

_LEFT, _RIGHT, _TOP, _BOTTOM = 52, 312, 16, 166
_MOST_ROUND_LABELS = 5
_WIDEST_NUDGE = 10

PAGE = Path(__file__).parent / "page"
_ONE_CITED = re.compile(r"(S\d+)(?:[^S\]]*[^S\],; ])?")
_BLOCK_TAGS = {"p", "h3", "h4", "h5", "h6", "ul", "ol", "li", "blockquote", "pre", "hr"}
_TABLE_TAGS = {"table", "thead", "tbody", "tr", "th", "td"}
_SPAN_TAGS = {"a", "br", "code", "em", "mark", "s", "strong"}


@dataclass(frozen=True)
class Mark:
    x: float
    y: float
    text: str
    hint: str = ""


@dataclass(frozen=True)
class Series:
    colour: str
    marks: list[Mark]


@dataclass(frozen=True)
class Chart:
    key: str
    title: str
    note: str
    levels: list[Mark]
    rounds: list[Mark]
    series: list[Series]
    threshold: float | None = None


def charts(debate: Debate, held: Sequence[Section]) -> list[Chart]:
    """The charts that have something to show."""
    threshold = getattr(debate.details, "stability_threshold", None)
    if not isinstance(threshold, float) or not display_of(debate.protocol).is_judged(debate.details):
        return []
    both = _confidence(debate, held), _stability(debate, threshold)
    return [chart for chart in both if any(series.marks for series in chart.series)]


def _confidence(debate: Debate, held: Sequence[Section]) -> Chart:
    locale, seats = Locale(debate.language), Roster(debate.participants).seats
    series = []
    for turns in course(held).values():
        place = next(turn.place for turn in turns if turn)
        # Seats often state the same figure, and one mark would hide the others.
        nudge = (place - (len(seats) - 1) / 2) * min(_WIDEST_NUDGE, (_RIGHT - _LEFT) // (len(held) * len(seats)))
        marks = [
            Mark(_x(rank, len(held)) + nudge, _y(turn.stated / 100), seats[place].label, f"{turn.seat}, {turn.stance}")
            for rank, turn in enumerate(turns)
            if turn and turn.stated is not None
        ]
        series.append(Series(f"seat-{place % 5}", marks))
    levels = [Mark(_LEFT, _y(level / 100), str(level)) for level in range(0, 101, 25)]
    rounds = _rounds([int(one.key.removeprefix("round-")) for one in held], locale)
    return Chart("confidence", locale.say("confidence_chart"), locale.say("confidence_note"), levels, rounds, series)


def _stability(debate: Debate, threshold: float) -> Chart:
    locale, history = Locale(debate.language), debate.stats.stability_history
    marks = [
        Mark(_x(rank, len(history)), _y(point.score), locale.number(point.score, 2), locale.round_title(point.round))
        for rank, point in enumerate(history)
    ]
    return Chart(
        "stability",
        locale.say("stability_chart"),
        locale.say("stability_note", threshold=locale.number(threshold, 2)),
        [Mark(_LEFT, _y(level), locale.number(level, 1)) for level in (0, 0.5, 1)],
        _rounds([point.round for point in history], locale),
        [Series("ink", marks)],
        _y(threshold),
    )


def _rounds(numbers: Sequence[int], locale: Locale) -> list[Mark]:
    name = locale.round_title if len(numbers) <= _MOST_ROUND_LABELS else str
    return [Mark(_x(rank, len(numbers)), _BOTTOM, name(number)) for rank, number in enumerate(numbers)]


def _x(rank: int, count: int) -> float:
    return round(_LEFT + (_RIGHT - _LEFT) * (rank / (count - 1) if count > 1 else 0.5), 1)


def _y(share: float) -> float:
    return round(_BOTTOM - (_BOTTOM - _TOP) * min(1, max(0, share)), 1)


def benches(debate: Debate) -> list[tuple[Mark, bool]]:
    """The final vote as seats on a half circle, camp by camp, each with whether it holds the answer."""
    if debate.verdict is None or (not Roster(debate.participants).seated and debate.verdict.type == "unopposed"):
        return []
    roster, camps, answer = Roster(debate.participants), debate.verdict.tally.camps, debate.verdict.answer
    winner = None if answer is None else find(answer, camps, debate.language)
    voters = [(seat, held == winner) for held, seats in camps.items() for seat in seats]
    placed = []
    for rank, (seat, agrees) in enumerate(voters):
        angle = math.pi * (rank + 0.5) / len(voters)
        x, y = round(70 - 52 * math.cos(angle), 1), round(70 - 52 * math.sin(angle), 1)
        placed.append((Mark(x, y, roster.letter(seat), roster.name(seat)), agrees))
    return placed


def to_html(debate: Debate, *, report_only: bool = False, language: str | None = None) -> str:
    """One page that loads nothing, with the options of `to_markdown`."""
    return page_of(debate, report_only, language)


def page_of(debate: Debate, report_only: bool, language: str | None, **more: object) -> str:
    locale = Locale(language or debate.language, debate.protocol)
    report = report_of(
        without_notes(debate) if report_only else debate, "verdict" if report_only else "whole", language
    )
    return (
        templates()
        .get_template("debate.html")
        .render(
            report=report,
            say=locale.say,
            count=locale.count,
            source_ids={source.id for source in debate.sources},
            anchored=not report_only,
            language=locale.language or locale.say("language"),
            benches=benches(debate),
            course=course(report.transcript) if has_course(debate) else {},
            charts=charts(debate.model_copy(update={"language": locale.language}), report.transcript),
            **more,
        )
    )


def for_a_notebook(debate: Debate) -> str:
    """The verdict, and under a fold the whole debate. It has no styles, so it takes the notebook's own."""
    verdict, whole = (_cleaned(prose.read(write(debate), 3)) for write in (to_chat_message, to_markdown))
    # The classes keep MathJax from taking two prices for a formula.
    page = '<div class="hemicycle tex2jax_ignore mathjax_ignore">{}<details><summary>{}</summary>{}</details></div>'
    return str(Markup(page).format(verdict, Locale.of(debate).say("transcript"), whole))


@cache
def templates() -> Environment:
    environment = Environment(
        loader=FileSystemLoader(PAGE),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters.update(prose=_prose, cited=_cited)
    return environment


@pass_context
def _cited(page: Context, text: str) -> Markup:
    """Plain text, with each citation leading to its source."""
    known = page["source_ids"]

    def link(cited: re.Match[str]) -> str:
        if cited[1] in known:
            return f'<a href="#source-{cited[1]}">{cited[0]}</a>'
        return f'<mark title="{escape(page["say"]("no_such_source"))}">{cited[0]}</mark>'

    escaped = str(escape(text))
    return Markup(CITATION.sub(lambda found: _ONE_CITED.sub(link, found[0]), escaped) if known else escaped)


def _with_citations(page: Context, spans: Sequence[Token]) -> Iterator[Token]:
    depth = 0
    for span in spans:
        depth += span.nesting if span.tag == "a" else 0
        if span.type == "text" and not depth and CITATION.search(span.content):
            yield Token("html_inline", "", 0, content=str(_cited(page, span.content)))
        else:
            yield span


@pass_context
def _prose(page: Context, text: str, top_heading: int) -> Markup:
    tokens = prose.read(text, top_heading)
    for token in tokens:
        token.children = token.children and list(_with_citations(page, token.children))
    return _cleaned(tokens)


def _cleaned(tokens: Sequence[Token]) -> Markup:
    parser = prose.parser()
    cleaned = nh3.clean(
        parser.renderer.render(tokens, parser.options, {}),
        tags=_BLOCK_TAGS | _TABLE_TAGS | _SPAN_TAGS,
        attributes={"a": {"href"}, "mark": {"title"}, "ol": {"start"}, "th": {"style"}, "td": {"style"}},
        # So that a keyboard can scroll a wide one.
        set_tag_attribute_values={"table": {"tabindex": "0"}},
        filter_style_properties={"text-align"},
        url_schemes={"http", "https"},
        link_rel="noopener noreferrer nofollow",
    )
    return Markup(cleaned)
