"""What every display says of a debate's outcome, as inert text in the debate's language."""

from dataclasses import dataclass, field, replace

from hemicycle.core.debate import Debate
from hemicycle.core.text import one_line
from hemicycle.core.verdict import Verdict
from hemicycle.reports.dissent import dissent
from hemicycle.reports.repeats import Repeats
from hemicycle.reports.rewriting import literal, snippet
from hemicycle.reports.roster import Roster
from hemicycle.reports.safe import inert, inert_line
from hemicycle.reports.voice import Voice
from hemicycle.reports.vote import Vote, VoteRow

_LONGEST_HEADING = 240
_POINTS = ("agreement_points", "divergence_points", "key_insights", "unresolved_questions")
_MARKDOWN = ("dissent", "would_change_if", *_POINTS)


@dataclass(frozen=True)
class Section:
    key: str
    title: str
    lines: list[str]
    rows: list[VoteRow] = field(default_factory=list)
    """The count, which comes before the lines."""

    @property
    def markdown(self) -> bool:
        """Whether the lines are to be read through `prose`."""
        return self.key in _MARKDOWN


@dataclass(frozen=True)
class Outline:
    """Sections with nothing to say are left out."""

    label: str
    headline: str
    """The answer, or the status of a debate that has no verdict."""
    facts: list[Section]
    standing: str = ""
    summary: str = ""
    recommendation: str = ""
    report: str = ""
    """Markdown to be read through `prose`, as are the summary and the recommendation."""
    points: list[Section] = field(default_factory=list)


def outline(debate: Debate) -> Outline:
    return _Outliner(debate).outline()


def title(debate: Debate) -> tuple[str, str]:
    """A heading, and the whole question if the heading could not hold it."""
    question = inert(debate.question).strip()
    heading = inert_line(question)
    if "\n" not in question and len(heading) <= _LONGEST_HEADING:
        return heading, ""
    return one_line(question.partition("\n")[0], _LONGEST_HEADING // 2), question


def particulars(debate: Debate) -> list[Section]:
    """Who took part and how the debate was run."""
    voice, roster = Voice(debate.language), Roster(debate.participants)
    seats = [
        ", ".join(
            filter(None, [roster.name(seat.id), roster.persona(seat.id), "" if seat.active else voice.say("dropped")])
        )
        for seat in roster.seats
    ]
    judge = debate.verdict.synthesizer_model if debate.verdict else debate.details.judge
    return _sections(
        voice,
        panel=seats,
        judge=[roster.name(judge)] if judge else [],
        mode=[debate.mode],
        date=[f"{debate.created_at:%Y-%m-%d %H:%M %Z}".strip()],
        debate=[inert_line(debate.id)],
    )


def _sections(voice: Voice, **lines: list[str]) -> list[Section]:
    return [Section(key, voice.say(key), kept) for key, said in lines.items() if (kept := list(filter(None, said)))]


class _Outliner:
    def __init__(self, debate: Debate) -> None:
        self.debate = debate
        self.voice = Voice(debate.language)
        self.say = self.voice.say
        self.roster = Roster(debate.participants)
        self.repeats = Repeats()

    def outline(self) -> Outline:
        return self._decided(self.debate.verdict) if self.debate.verdict else self._undecided()

    def _decided(self, verdict: Verdict) -> Outline:
        headline = inert_line(self.repeats.fresh(verdict.answer or "")) or self.say("no_answer")
        summary = self.repeats.fresh(verdict.summary)
        # No model wrote the summary of a tie without a judge, and it lists answers, which are plain text.
        summary = snippet(summary) if verdict.synthesizer_model or verdict.answer else literal(summary)
        recommendation = snippet(self.repeats.fresh(verdict.recommendation))
        vote = Vote(self.debate, verdict)
        count, *facts = _sections(
            self.voice,
            vote=vote.lines(),
            dissent=dissent(self.debate, verdict, vote, self.repeats),
            would_change_if=self._snippets([verdict.would_change_if]),
            cost=[self._cost()],
            trust=self._trust(verdict),
            warnings=self._warnings(),
        )
        report = self.repeats.fresh(verdict.report)
        points = _sections(self.voice, **{key: self._snippets(getattr(verdict, key)) for key in _POINTS})
        facts = [replace(count, rows=vote.rows()), *facts]
        return Outline(self.say("answer"), headline, facts, vote.standing(), summary, recommendation, report, points)

    def _snippets(self, texts: list[str]) -> list[str]:
        return [snippet(self.repeats.fresh(text)) for text in texts]

    def _undecided(self) -> Outline:
        debate = self.debate
        latest = {seat: points[-1] for seat, points in debate.stats.position_evolution.items() if points}
        facts = _sections(
            self.voice,
            error=[inert_line(line) for line in inert(debate.error or "").splitlines()],
            questions=[
                self.say("asks", seat=self.roster.name(asked.asked_by), question=asked.question)
                for asked in debate.pending_questions
            ],
            so_far=[self.say("pair", name=self.roster.name(seat), value=held.answer) for seat, held in latest.items()],
            cost=[self._cost()],
            warnings=self._warnings(),
        )
        return Outline(self.say("status"), self.say(f"status_{debate.status}"), facts)

    def _cost(self) -> str:
        usage, voice = self.debate.usage, self.voice
        return self.say(
            "cost_line",
            price=voice.price(usage),
            calls=voice.count("call", usage.calls),
            tokens=voice.count("token", usage.total_tokens),
            time=voice.duration(self.debate.stats.total_duration_ms),
        )

    def _trust(self, verdict: Verdict) -> list[str]:
        trust, number = verdict.trust, self.voice.number
        if trust.calibrated and trust.probability is not None:
            parts = [self.say("calibrated", percent=number(100 * trust.probability))]
            if trust.sample_size:
                parts.append(self.say("sample", size=number(trust.sample_size)))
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
