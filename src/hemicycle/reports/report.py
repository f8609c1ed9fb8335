"""Builds the report of a debate: the one place that decides what a reader is told, and in which order."""

import re
from dataclasses import replace
from typing import Literal

from hemicycle.core.blocks import (
    Block,
    Finding,
    Findings,
    Heading,
    Items,
    Lines,
    Markdown,
    Quotes,
    Report,
    Roster,
    Section,
    ShownTurn,
    listed,
)
from hemicycle.core.debate import Debate
from hemicycle.core.locale import Locale
from hemicycle.core.text import inert, inert_line, one_line
from hemicycle.core.verdict import Verdict
from hemicycle.protocols.base import Display
from hemicycle.protocols.registry import display_of
from hemicycle.reports import fields
from hemicycle.reports.prose import Repeats, introduced, literal, snippet
from hemicycle.reports.sources import bibliography, fewer, shortened, verdict_quotes
from hemicycle.reports.transcript import transcript
from hemicycle.reports.vote import Vote, dissent
from hemicycle.rules.citations import CITATION

Length = Literal["whole", "verdict", "brief"]
"""With the transcript; without it; or cut down to what a screen can hold."""

_LONGEST_HEADING = 240
_LONGEST_SUMMARY = 600
_FIRST = ("dissent", "contradictions", "warnings", "review_unread")
_MOST_LEFT_OUT = 5
_MOST_PAGE_RANGES = 6
_POINTS = ("agreement_points", "divergence_points", "key_insights", "unresolved_questions")


def report_of(debate: Debate, length: Length = "whole", language: str | None = None) -> Report:
    """`language` replaces the debate's own for the fixed text."""
    locale, display = Locale(language or debate.language, debate.protocol), display_of(debate.protocol)
    builder = _Builder(debate, locale, display)
    report = builder.decided(debate.verdict) if debate.verdict else builder.undecided()
    if length == "brief":
        details = [_with_short_quotes(section) for section in display.brief_sections(debate, locale)]
        report = replace(report, details=details, body=[] if builder.short_version else report.body)
    else:
        report = replace(report, details=display.sections(debate, locale), about=particulars(debate, locale))
        report = _with_dissent_first(report, builder)
        report = replace(report, details=[*_earlier(debate, locale), *report.details])
    report = replace(report, details=[*report.details, *_left_out(debate, locale, length)])
    if length == "whole":
        report = replace(report, transcript=transcript(debate, locale))
    return _with_evidence(report, debate, locale, length)


def without_notes(debate: Debate) -> Debate:
    """The notes taken on a long attachment retell all of it, which a report alone must not."""
    return debate.model_copy(update={"sources": [one.model_copy(update={"notes": []}) for one in debate.sources]})


def _with_dissent_first(report: Report, builder: "_Builder") -> Report:
    """A page is read from its top, where a terminal leaves its last lines in view. A long summary joins the report."""
    groups = ([one for one in (*report.facts, *report.details) if one.key == key] for key in _FIRST)
    first = [replace(same[0], blocks=[block for one in same for block in one.blocks]) for same in groups if same]
    facts, details = ([one for one in some if one.key not in _FIRST] for some in (report.facts, report.details))
    report = replace(report, facts=[*first, *facts], details=details)
    if len(report.summary) <= _LONGEST_SUMMARY or builder.short_version:
        return report
    text, *points = report.body or [Section("report", builder.report_title, [])]
    return replace(report, summary="", body=[replace(text, blocks=[Markdown(report.summary), *text.blocks]), *points])


def _earlier(debate: Debate, locale: Locale) -> list[Section]:
    """Without their citations, whose numbers may stand for other sources here."""
    blocks: list[Block] = []
    for past in debate.earlier:
        title, question = _title(past.question)
        answer, repeats = inert_line(past.answer or "") or locale.say("no_answer"), Repeats(past.answer or "")
        summary, against = (
            re.sub(rf" ?{CITATION.pattern}", "", repeats.fresh(text)) for text in (past.summary, past.dissent)
        )
        said = [
            snippet(summary),
            against and introduced(locale.say("pair", name=locale.say("dissent"), value=""), against),
        ]
        blocks += [
            Heading(title),
            Lines(
                [
                    *filter(None, map(inert_line, question.split("\n"))),
                    locale.say("pair", name=locale.say("answer"), value=answer),
                ]
            ),
            *(Markdown(text) for text in said if text),
        ]
    return [Section("earlier", locale.say("earlier"), blocks)] if blocks else []


def _left_out(debate: Debate, locale: Locale, length: Length) -> list[Section]:
    points, roster = debate.verdict.left_out if debate.verdict else [], Roster(debate.participants)
    shown = points[:_MOST_LEFT_OUT] if length == "brief" else points
    lines = [locale.say("pair", name=roster.names(point.participant_ids), value=point.text) for point in shown]
    more = [Lines([locale.say("left_out_more", count=locale.number(len(points) - len(shown)))])] * (shown != points)
    blocks: list[Block] = [Items(lines, markdown=True, folded=locale.count("left_out", len(points))), *more]
    return [Section("left_out", locale.say("left_out"), blocks)] if points else []


def _with_evidence(report: Report, debate: Debate, locale: Locale, length: Length) -> Report:
    """Sources come first if the report cites them, so this is decided last."""
    sections = (*report.facts, *report.body, *report.details, *report.transcript)
    texts, shown = [report.summary], []
    for block in (block for section in sections for block in section.blocks):
        for one in block.findings if isinstance(block, Findings) else [block]:
            texts += _citing_texts(one)
            shown += one.quotes if isinstance(one, Finding | ShownTurn) else []
    quotes = Quotes(verdict_quotes(debate, locale))
    if length == "brief":
        given = {(quote.citation, quote.words) for quote in shown}
        quotes = fewer([one for one in quotes.quotes if (one.citation, shortened(one).words) not in given], locale)
    ranges = None if length == "whole" else _MOST_PAGE_RANGES
    sources, legend = bibliography(debate, locale, texts, [*shown, *quotes.quotes], ranges)
    meaning = locale.say("checked_means")
    if length == "whole" and meaning not in legend and any(source.notes for source in debate.sources):
        legend.insert(0, meaning)
    evidence = [Section("quotes", locale.say("quotes"), [quotes])] if quotes.quotes else []
    evidence += [Section("sources", locale.say("sources"), [sources])] if debate.sources else []
    return replace(report, evidence=evidence, legend=" ".join(legend))


def _citing_texts(block: Block | Finding) -> list[str]:
    match block:
        case Markdown() | Finding():
            return [block.text]
        case Items() | Lines():
            return block.lines
        case ShownTurn():
            return [block.thesis, block.analysis, *block.arguments]
    return []


def _with_short_quotes(section: Section) -> Section:
    blocks = []
    for block in section.blocks:
        if isinstance(block, Findings):
            block = Findings([replace(one, quotes=list(map(shortened, one.quotes))) for one in block.findings])
        blocks.append(block)
    return replace(section, blocks=blocks)


def _title(asked: str) -> tuple[str, str]:
    """A heading, and the whole question if the heading could not hold it."""
    question = inert(asked).strip()
    heading = inert_line(question)
    if "\n" not in question and len(heading) <= _LONGEST_HEADING:
        return heading, ""
    return one_line(question.partition("\n")[0], _LONGEST_HEADING // 2), question


def _percent(probability: float) -> int:
    """Never rounded up, to a target that it missed or to certainty."""
    return min(99, int(round(100 * probability, 6)))


class _Builder:
    def __init__(self, debate: Debate, locale: Locale, display: Display) -> None:
        self.debate, self.locale, self.say, self.display = debate, locale, locale.say, display
        self.decision = display.decision(debate, locale)
        self.short_version = inert(display.short_version(debate)).strip() if debate.verdict else ""
        self.roster = Roster(debate.participants)
        self.repeats = Repeats()
        self.report_title = self.say("report" if display.is_judged(debate.details) else "lone_report")

    def decided(self, verdict: Verdict) -> Report:
        """Each text is taken in the order in which it is read, since one that repeats an earlier one is left out."""
        locale, vote, caveat = self.locale, Vote(self.debate, verdict, self.locale), inert_line(verdict.caveat)
        headline = inert_line(self.repeats.fresh(verdict.answer or "")) or self.say("no_answer")
        headline = fields.headline(verdict, locale) if verdict.fields else self.display.answer(headline, locale)
        summary = self.repeats.fresh(verdict.summary)
        # No model wrote the summary of a tie without a judge, and it lists answers, which are plain text.
        tied = not (verdict.synthesizer_model or verdict.answer) and self.decision.with_vote
        summary = literal(summary) if tied else snippet(summary)
        advice = self._prose(recommendation=[verdict.recommendation])
        against = listed(locale, markdown=True, dissent=dissent(self.debate, verdict, locale, vote, self.repeats))
        doubt = self._prose(would_change_if=[verdict.would_change_if])
        text = self.repeats.fresh(verdict.report)
        points = self._prose(**{key: getattr(verdict, key) for key in _POINTS})
        if self.short_version:
            text = "\n\n".join(filter(None, [summary, text]))
            summary, points, advice, doubt = self._below(headline), [*advice, *doubt, *points], [], []
        facts = [
            *advice,
            *self.decision.sections,
            *([vote.section()] if self.decision.with_vote else []),
            *against,
            *doubt,
            *listed(locale, cost=[self._cost()], trust=self._trust(verdict)),
            # A caveat may join several warnings.
            *listed(locale, warnings=[warning for warning in self._warnings() if warning not in caveat]),
        ]
        body = (
            [Section("report", self.report_title, [Markdown(text)] if text else []), *points] if text or points else []
        )
        if self.decision.body is not None:
            summary, body = "", list(self.decision.body)
        standing = vote.standing() if self.decision.standing is None else self.decision.standing
        report = self._bare(self.say("answer"), headline, facts)
        return replace(report, caveat=caveat, standing=standing, summary=summary, body=body)

    def undecided(self) -> Report:
        debate, name = self.debate, self.roster.name
        latest = {seat: points[-1] for seat, points in debate.stats.position_evolution.items() if points}
        state = listed(
            self.locale,
            error=[inert_line(line) for line in inert(debate.error or "").splitlines()],
            questions=[
                self.say("asks", seat=name(one.asked_by), question=one.question) for one in debate.pending_questions
            ],
            so_far=[
                self.say("pair", name=name(seat), value=self.display.answer(held.answer, self.locale))
                for seat, held in latest.items()
            ],
        )
        facts = [*state, *self.decision.sections, *listed(self.locale, cost=[self._cost()], warnings=self._warnings())]
        return self._bare(self.say("status"), self.say(f"status_{debate.status}"), facts)

    def _bare(self, label: str, headline: str, facts: list[Section]) -> Report:
        title, question = _title(self.debate.question)
        return Report(title, question, "", label, headline, "", "", facts, [], [], [], "", [], [])

    def _prose(self, **texts: list[str]) -> list[Section]:
        fresh = {key: [snippet(self.repeats.fresh(text)) for text in some] for key, some in texts.items()}
        return listed(self.locale, markdown=True, **fresh)

    def _below(self, headline: str) -> str:
        """The short version, without a first line that only repeats the answer."""
        first, _, rest = self.short_version.partition("\n")
        repeated = not Repeats(headline.replace("\\", "")).fresh(first.replace("\\", ""))
        return rest.strip() if repeated else self.short_version

    def _cost(self) -> str:
        usage, locale = self.debate.usage, self.locale
        return self.say(
            "cost_line",
            price=locale.price(usage),
            calls=locale.count("call", usage.calls),
            tokens=locale.count("token", usage.total_tokens),
            time=locale.duration(self.debate.stats.total_duration_ms),
        )

    def _trust(self, verdict: Verdict) -> list[str]:
        trust, number = verdict.trust, self.locale.number
        if trust.calibrated and trust.probability is not None:
            parts = [self.say("calibrated", percent=_percent(trust.probability))]
            if trust.sample_size:
                key = "sample_of" if trust.dataset else "sample"
                parts.append(self.say(key, size=number(trust.sample_size), dataset=trust.dataset))
            if trust.calibration:
                parts.append(self.say("calibration", name=trust.calibration))
        else:
            parts = [self.say("uncalibrated")]
        if trust.effective_voters is not None:
            parts.append(self.say("effective_voters", count=number(trust.effective_voters, 1)))
        if verdict.confidence and verdict.synthesizer_model:
            parts.append(self.say("stated", confidence=verdict.confidence))
        return [" ".join(parts)]

    def _warnings(self) -> list[str]:
        return list(dict.fromkeys(inert_line(notice.message) for notice in self.debate.warnings))


def particulars(debate: Debate, locale: Locale) -> list[Section]:
    roster = Roster(debate.participants)
    if roster.seated:
        people = _panel(debate, locale, roster)
    else:
        people = {"roles": _roles(debate, locale, roster), "protocol": [debate.protocol]}
    date = f"{debate.created_at:%Y-%m-%d %H:%M %Z}".strip()
    privacy = [locale.say("held_privately")] * debate.private
    return listed(locale, markdown=False, privacy=privacy, **people, date=[date], debate=[inert_line(debate.id)])


def _panel(debate: Debate, locale: Locale, roster: Roster) -> dict[str, list[str]]:
    seats = [
        ", ".join(
            filter(None, [roster.name(seat.id), roster.persona(seat.id), "" if seat.active else locale.say("dropped")])
        )
        for seat in roster.seats
    ]
    judge = debate.verdict.synthesizer_model if debate.verdict else debate.details.judge
    how: dict[str, list[str]] = (
        {"mode": [debate.mode]}
        if display_of(debate.protocol).has_modes
        else {"protocol": [inert_line(debate.protocol)]}
    )
    return {"panel": seats, "judge": [roster.name(judge)] if judge else [], **how}


def _roles(debate: Debate, locale: Locale, roster: Roster) -> list[str]:
    """Only those that spoke, each with the models that really held it."""
    models: dict[str, list[str]] = {member.id: [] for member in debate.participants}
    for turn in debate.turns:
        models.setdefault(turn.participant_id, []).append(roster.model(turn.model_id or turn.participant_id))
    verdict = debate.verdict
    if (
        verdict
        and verdict.synthesizer_model
        and roster.presiding
        and display_of(debate.protocol).is_judged(debate.details)
    ):
        models[roster.presiding].append(roster.model(verdict.synthesizer_model))
    return [
        locale.say("pair", name=roster.name(role), value=", ".join(dict.fromkeys(held)))
        for role, held in models.items()
        if held
    ]
