"""The turns of a debate, as inert text in the debate's language."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import groupby

from hemicycle.core.debate import Debate, Position, Turn
from hemicycle.core.details import DebateDetails, PollDetails
from hemicycle.core.events import TurnEnd
from hemicycle.core.request import SEATED
from hemicycle.reports.council import review_in_words
from hemicycle.reports.quotes import Quote, Quoter, turns_of
from hemicycle.reports.repeats import Repeats
from hemicycle.reports.research import refuted_in
from hemicycle.reports.rewriting import snippet
from hemicycle.reports.roster import Roster
from hemicycle.reports.safe import inert_line
from hemicycle.reports.tool_use import ToolUse, tool_uses
from hemicycle.reports.voice import Voice, sentence
from hemicycle.rules.answers import position

CARD_PHASES = ("opening", "debate", "opinions", "focused_debate")
_ENGINE_FLAGS = ("missing_challenge", "no_confidence")


@dataclass(frozen=True)
class Speech:
    """One turn. A failed one has an `error` and no `answer`; one that is no card has neither."""

    seat: str
    persona: str
    """What is said beside the name: a seat's persona, or the model that holds a role."""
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
    """Flags, a question to the user, and the quotes of a debate that has no source."""
    quotes: list[Quote] = field(default_factory=list)
    tools: list[ToolUse] = field(default_factory=list)
    alerts: list[str] = field(default_factory=list)
    """They come before its text, which states a claim that was refuted."""

    @property
    def stance(self) -> str:
        return ", ".join(filter(None, [self.error or self.answer, self.confidence, self.switch]))


@dataclass(frozen=True)
class Sitting:
    """The opening, one round, or one phase of a protocol of roles."""

    number: int
    title: str
    speeches: list[Speech]
    stability: str
    exchanges: list[str]
    """Questions put to the user, each followed by the answer."""


class Stenographer:
    """Writes up turns in the order they were spoken, which is how it sees a change of answer."""

    def __init__(self, roster: Roster, voice: Voice, quoter: Quoter | None = None) -> None:
        self._roster = roster
        self._voice = voice
        self._quoter = quoter
        self._held: dict[str, str] = {}
        self._errors: dict[str, str] = {}

    def cause(self, participant_id: str, error: str) -> str:
        """An error in full, unless it is this participant's last one over again."""
        repeated = self._errors.get(participant_id) == error
        self._errors[participant_id] = error
        return self._voice.say("same_error") if repeated else error

    def forget_errors(self) -> None:
        """For a reader who was not shown them."""
        self._errors.clear()

    def speech(self, turn: Turn | TurnEnd, may_switch: bool = True) -> Speech:
        seat, held, say = turn.participant_id, turn.position, self._voice.say
        who = self._roster.name(seat), self._beside_name(turn), self._roster.place(seat)
        tools = tool_uses(turn.tool_calls, turn.tool_results, self._voice)
        if not turn.error:
            self._errors.pop(seat, None)
        if held is None:
            text = review_in_words(turn.content, self._voice, self._roster) if turn.phase == "review" else turn.content
            return Speech(*who, error=self._failure(turn), analysis=Repeats().fresh(text), tools=tools)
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
            quotes=self._quoter.quotes(held.evidence) if self._quoter else [],
            tools=tools,
        )

    def _beside_name(self, turn: Turn | TurnEnd) -> str:
        if not self._roster.has_role(turn.participant_id):
            return self._roster.persona(turn.participant_id)
        if isinstance(turn, TurnEnd):
            return inert_line(turn.participant.display_name)
        return self._roster.model(turn.model_id or turn.participant_id)

    def _failure(self, turn: Turn | TurnEnd) -> str:
        if not turn.error:
            return self._voice.say("no_position") if turn.phase in CARD_PHASES else ""
        seat, model = turn.participant_id, turn.participant.model if isinstance(turn, TurnEnd) else turn.model_id
        cause = sentence(self._roster.unsigned(seat, turn.error, model))
        return self._voice.say("failed", cause=self.cause(seat, cause))

    def _challenge(self, held: Position) -> str:
        if not held.challenged:
            return ""
        point, reason = inert_line(held.challenge_target or ""), inert_line(held.challenge_reason or "")
        key = "challenge_on" if Repeats(reason).fresh(point) else "challenge"
        return self._voice.say(key, seat=self._roster.name(held.challenged), point=point, reason=reason).strip()

    def _notes(self, turn: Turn | TurnEnd, held: Position) -> list[str]:
        say = self._voice.say
        notes = [
            say("quote_found", quote=cited.sentence, source=cited.source)
            if cited.verified
            else say("quote_unchecked", quote=cited.quote, source=cited.source)
            for cited in held.evidence
            if not self._quoter
        ]
        notes += [say(flag) if flag in _ENGINE_FLAGS else say("flag", flag=flag) for flag in turn.flags if flag.strip()]
        if turn.user_question:
            notes.append(say("asked_you", question=turn.user_question))
        return list(dict.fromkeys(notes))


def sittings(debate: Debate) -> list[Sitting]:
    voice, roster = Voice.of(debate), Roster(debate.participants)
    stenographer = Stenographer(roster, voice, Quoter.of(debate) if debate.sources else None)
    if debate.protocol not in SEATED:
        return _phases(debate, stenographer, voice)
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


def _phases(debate: Debate, stenographer: Stenographer, voice: Voice) -> list[Sitting]:
    held: list[Sitting] = []
    for (number, phase), turns in groupby(turns_of(debate), lambda turn: (turn.round_number, turn.phase)):
        speeches = [_mindful_of_claims(stenographer.speech(turn, _may_switch(debate, turn)), debate) for turn in turns]
        kept = [
            said for said in _stand_ins(speeches, voice) if said.stance or said.analysis or said.tools or said.notes
        ]
        if kept:
            held.append(Sitting(len(held), voice.phase_title(phase, number), kept, "", []))
    return held


def _stand_ins(speeches: list[Speech], voice: Voice) -> Iterator[Speech]:
    """The same turns, where the first of a model that takes over a role says so."""
    since_failure: dict[str, set[str]] = {}
    for speech in speeches:
        models = since_failure.get(speech.seat)
        if speech.error:
            since_failure.setdefault(speech.seat, set()).add(speech.persona)
        elif models and speech.persona not in models:
            models.add(speech.persona)
            note = voice.say("stands_in_for", model=speech.persona, role=speech.seat)
            yield replace(speech, notes=[note, *speech.notes])
            continue
        yield speech


def _mindful_of_claims(speech: Speech, debate: Debate) -> Speech:
    if debate.details.protocol != "research":
        return speech
    # A fact-checker's reason is given beside its claim, and means nothing away from it.
    if any(inert_line(speech.analysis) == inert_line(claim.reason) for claim in debate.details.claims):
        return replace(speech, analysis="")
    say = Voice.of(debate).say
    return replace(speech, alerts=[say("states_refuted", claim=claim) for claim in refuted_in(speech.analysis, debate)])


def course(held: Sequence[Sitting]) -> dict[str, list[Speech | None]]:
    """Each seat's turns, one for each sitting, with None where it did not speak."""
    speeches = sorted((speech for sitting in held for speech in sitting.speeches), key=lambda speech: speech.place)
    by_seat = [{speech.seat: speech for speech in sitting.speeches} for sitting in held]
    return {speech.seat: [turns.get(speech.seat) for turns in by_seat] for speech in speeches}


def _stability(debate: Debate, score: float | None, voice: Voice) -> str:
    if score is None or not isinstance(debate.details, DebateDetails | PollDetails):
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
