"""What every display says of a debate's outcome, as inert text in the debate's language."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from hemicycle.core.debate import Debate
from hemicycle.core.text import one_line
from hemicycle.core.verdict import Verdict
from hemicycle.reports.repeats import Repeats
from hemicycle.reports.roster import Roster
from hemicycle.reports.safe import inert, inert_line
from hemicycle.reports.voice import Voice
from hemicycle.rules.answers import find

_LONGEST_HEADING = 240
_POINTS = ("agreement_points", "divergence_points", "key_insights", "unresolved_questions")


@dataclass(frozen=True)
class Section:
    key: str
    title: str
    lines: list[str]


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
    """Markdown as the judge wrote it, to be read through `prose`."""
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
        recommendation = self.repeats.fresh(verdict.recommendation)
        facts = _sections(
            self.voice,
            vote=self._vote(verdict),
            dissent=[*self.repeats.fresh_lines([verdict.dissent]), *self._minority(verdict)],
            would_change_if=self.repeats.fresh_lines([verdict.would_change_if]),
            cost=[self._cost()],
            trust=self._trust(verdict),
            warnings=self._warnings(),
        )
        report = self.repeats.fresh(verdict.report)
        points = _sections(self.voice, **{key: self.repeats.fresh_lines(getattr(verdict, key)) for key in _POINTS})
        standing = self._standing(verdict)
        return Outline(self.say("answer"), headline, facts, standing, summary, recommendation, report, points)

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

    def _standing(self, verdict: Verdict) -> str:
        final = verdict.tally.final
        parts = [self.say(verdict.type)]
        if verdict.answer is not None and sum(final.values()) > 1:
            votes = final.get(find(verdict.answer, final, self.debate.language) or "", 0)
            parts.append(self.say("held_by", votes=votes, seats=sum(final.values())))
        if verdict.overruled_vote:
            parts.append(self.say("against_the_count"))
        return " ".join(parts)

    def _vote(self, verdict: Verdict) -> list[str]:
        tally, names = verdict.tally, self.roster
        lines = [self.say("pair", name=answer, value=names.names(seats)) for answer, seats in tally.camps.items()]
        if tally.final:
            key = "vote_kept" if tally.opening == tally.final else "vote_moved"
            lines.insert(0, self.say(key, opening=self._count(tally.opening), final=self._count(tally.final)))
        lines += [
            self.say("switch", seat=names.name(s.participant_id), round=s.round, old=s.from_answer, new=s.to_answer)
            for s in tally.switches
        ]
        if verdict.overruled_vote:
            lines.append(self.say("overruled", leaders=", ".join(tally.leaders)))
        return [*lines, self._ending(verdict)]

    def _count(self, votes: Mapping[str, int]) -> str:
        return ", ".join(self.say("votes", answer=answer, count=count) for answer, count in votes.items())

    def _ending(self, verdict: Verdict) -> str:
        rounds = sum(bool(held.turns) for held in self.debate.rounds)
        when = self.voice.count("round", rounds) if rounds else self.say("the_opening")
        stop = self.say(f"stop_{self.debate.stop_reason}", when=when) if self.debate.stop_reason else ""
        if verdict.synthesizer_model is None:
            return f"{stop} {self.say('count_only')}".strip()
        role = "written_by" if self.debate.details.decide == "vote" else "judged_by"
        return f"{stop} {self.say(role, judge=self.roster.name(verdict.synthesizer_model))}".strip()

    def _minority(self, verdict: Verdict) -> list[str]:
        """The last word of each seat that ends on another answer, which a judge's summary could soften."""
        camps = verdict.tally.camps
        winner = None if verdict.answer is None else find(verdict.answer, camps, self.debate.language)
        lines = []
        for answer, seats in camps.items():
            for seat in seats if answer != winner else []:
                points = self.debate.stats.position_evolution.get(seat)
                thesis = self.repeats.fresh(Repeats(answer).fresh(points[-1].thesis)) if points else ""
                key = "holds_because" if thesis else "holds"
                lines.append(self.say(key, seat=self.roster.name(seat), answer=answer, thesis=thesis))
        return lines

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
