"""The turns of a debate, as inert text in the debate's language."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from hemicycle.core.debate import Debate, Position, Turn
from hemicycle.core.events import TurnEnd
from hemicycle.reports.repeats import Repeats
from hemicycle.reports.rewriting import snippet
from hemicycle.reports.roster import Roster
from hemicycle.reports.safe import inert_line
from hemicycle.reports.voice import Voice
from hemicycle.rules.answers import position

_ENGINE_FLAGS = ("missing_challenge", "no_confidence")


@dataclass(frozen=True)
class Speech:
    """One turn. A failed one has an `error` and no `answer`."""

    seat: str
    persona: str
    place: int
    error: str = ""
    answer: str = ""
    stated: int | None = None
    confidence: str = ""
    """`stated`, in words."""
    switch: str = ""
    thesis: str = ""
    analysis: str = ""
    """Markdown to be read through `prose`, as are the thesis and the arguments."""
    arguments: list[str] = field(default_factory=list)
    challenge: str = ""
    notes: list[str] = field(default_factory=list)
    """Quotes, flags, and a question to the user."""

    @property
    def stance(self) -> str:
        return ", ".join(filter(None, [self.error or self.answer, self.confidence, self.switch]))


@dataclass(frozen=True)
class Sitting:
    """The opening, or one round."""

    number: int
    title: str
    speeches: list[Speech]
    stability: str
    exchanges: list[str]
    """Questions put to the user, each followed by the answer."""


class Stenographer:
    """Writes up turns in the order they were spoken, which is how it sees a change of answer."""

    def __init__(self, roster: Roster, voice: Voice) -> None:
        self._roster = roster
        self._voice = voice
        self._held: dict[str, str] = {}
        self._errors: dict[str, str] = {}

    def cause(self, participant_id: str, error: str) -> str:
        """An error in full, unless it is this participant's last one over again."""
        repeated = self._errors.get(participant_id) == error
        self._errors[participant_id] = error
        return self._voice.say("same_error") if repeated else error

    def speech(self, turn: Turn | TurnEnd, may_switch: bool = True) -> Speech:
        seat, held, say = turn.participant_id, turn.position, self._voice.say
        who = self._roster.name(seat), self._roster.persona(seat), self._roster.place(seat)
        if held is None:
            cause = self.cause(seat, self._roster.unsigned(seat, turn.error)) if turn.error else ""
            error = say("failed", cause=cause) if cause else say("no_position")
            return Speech(*who, error=error, analysis=Repeats().fresh(turn.content))
        self._errors.pop(seat, None)
        before, self._held[seat] = self._held.get(seat, held.answer), held.answer
        moved = position(before, self._voice.language) != position(held.answer, self._voice.language)
        stated = None if "no_confidence" in turn.flags else held.confidence
        repeats = Repeats(held.answer)
        return Speech(
            *who,
            answer=inert_line(held.answer),
            stated=stated,
            confidence="" if stated is None else say("confidence", confidence=stated),
            switch=say("switched", old=before) if moved and may_switch else "",
            thesis=snippet(repeats.fresh(held.thesis)),
            analysis=repeats.fresh(turn.content),
            arguments=[snippet(new) for argument in held.arguments if (new := repeats.fresh(argument))],
            challenge=self._challenge(held),
            notes=self._notes(turn, held),
        )

    def _challenge(self, held: Position) -> str:
        if not held.challenged:
            return ""
        point, reason = inert_line(held.challenge_target or ""), inert_line(held.challenge_reason or "")
        key = "challenge_on" if Repeats(reason).fresh(point) else "challenge"
        return self._voice.say(key, seat=self._roster.name(held.challenged), point=point, reason=reason).strip()

    def _notes(self, turn: Turn | TurnEnd, held: Position) -> list[str]:
        say = self._voice.say
        notes = [
            say("quote_found" if cited.verified else "quote_unchecked", quote=cited.quote, source=cited.source)
            for cited in held.evidence
        ]
        notes += [say(flag) if flag in _ENGINE_FLAGS else say("flag", flag=flag) for flag in turn.flags if flag.strip()]
        if turn.user_question:
            notes.append(say("asked_you", question=turn.user_question))
        return list(dict.fromkeys(notes))


def sittings(debate: Debate) -> list[Sitting]:
    voice, roster = Voice(debate.language), Roster(debate.participants)
    stenographer = Stenographer(roster, voice)
    rounds = [(0, debate.opening_turns, None), *((r.number, r.turns, r.stability_score) for r in debate.rounds)]
    return [
        Sitting(
            number,
            voice.round_title(number),
            [stenographer.speech(turn, _may_switch(debate, turn)) for turn in turns],
            _stability(debate, score, voice),
            _exchanges(debate, number, roster, voice),
        )
        for number, turns, score in rounds
        if turns
    ]


def course(held: Sequence[Sitting]) -> dict[str, list[Speech | None]]:
    """Each seat's turns, one for each sitting, with None where it did not speak."""
    speeches = sorted((speech for sitting in held for speech in sitting.speeches), key=lambda speech: speech.place)
    by_seat = [{speech.seat: speech for speech in sitting.speeches} for sitting in held]
    return {speech.seat: [turns.get(speech.seat) for turns in by_seat] for speech in speeches}


def _stability(debate: Debate, score: float | None, voice: Voice) -> str:
    if score is None or debate.details.protocol != "debate":
        return ""
    return voice.stability(score, debate.details.stability_threshold)


def _may_switch(debate: Debate, turn: Turn) -> bool:
    """Once there is a verdict its count decides, since the judge may have found that two wordings mean the same."""
    if debate.verdict is None:
        return True
    switches = debate.verdict.tally.switches
    return any((switch.participant_id, switch.round) == (turn.participant_id, turn.round_number) for switch in switches)


def _exchanges(debate: Debate, number: int, roster: Roster, voice: Voice) -> list[str]:
    answered = [given for given in debate.user_answers if given.round_number == number]
    asked = [voice.say("asks", seat=roster.name(given.asked_by), question=given.question) for given in answered]
    # One reply answers all the questions of a pause.
    replies = dict.fromkeys(voice.say("you_answered", answer=given.answer) for given in answered)
    return [*asked, *replies]
