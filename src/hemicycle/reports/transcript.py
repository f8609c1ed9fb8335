"""The turns of a debate and their tool calls, as blocks."""

import json
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import groupby

from hemicycle.core.blocks import Lines, Quoter, Roster, Section, ShownTurn, ToolUse
from hemicycle.core.call import ToolCall, ToolResult
from hemicycle.core.debate import Debate, Position, Turn
from hemicycle.core.events import TurnEnd
from hemicycle.core.locale import Locale, sentence
from hemicycle.core.text import inert, inert_line, one_line
from hemicycle.protocols.registry import display_of
from hemicycle.reports.prose import Repeats, snippet
from hemicycle.reports.sources import runs
from hemicycle.rules.answers import position

_LONGEST_ARGUMENTS = 160
_LONGEST_RESULT = 100

CARD_PHASES = ("opening", "debate", "opinions", "focused_debate")
_ENGINE_FLAGS = ("missing_challenge", "no_confidence")


def tool_uses(calls: Sequence[ToolCall], results: Sequence[ToolResult], locale: Locale) -> list[ToolUse]:
    """Each call with its result. Some providers give no ids, or the same one twice, so order settles those."""
    waiting, uses = list(results), []
    for call in calls:
        result = next((given for given in waiting if (given.call_id, given.name) == (call.id, call.name)), None)
        if result:
            waiting.remove(result)
        uses.append(tool_use(call, result, locale))
    return uses


def tool_use(call: ToolCall, result: ToolResult | None, locale: Locale) -> ToolUse:
    asked = f"{call.name} {_arguments(call, locale)}"
    if result and result.error:
        return ToolUse(locale.say("tool_failed", call=asked, cause=sentence(result.error)), failed=True)
    given = result and (_sources(result.sources) or _cut(result.text, _LONGEST_RESULT))
    line = locale.say("tool_gave", call=asked, result=given or locale.say("nothing_given"))
    return ToolUse(locale.say("cached", line=line) if result and result.cached else line, failed=False)


def _arguments(call: ToolCall, locale: Locale) -> str:
    values = list(call.arguments.values())
    if call.malformed is not None:
        values = [call.malformed]
    if len(values) == 1 and isinstance(values[0], str):
        return locale.say("quoted", answer=_cut(values[0], _LONGEST_ARGUMENTS))
    given = {name: value for name, value in call.arguments.items() if value not in (None, "")}
    named = ", ".join(f"{name}={json.dumps(value, ensure_ascii=False)}" for name, value in given.items())
    return named and f"({_cut(named, _LONGEST_ARGUMENTS)})"


def _sources(ids: Sequence[str]) -> str:
    if not all(re.fullmatch(r"S\d{1,9}", name) for name in ids):
        return ", ".join(ids)
    spans = runs(int(name[1:]) for name in ids)
    return ", ".join(f"S{first}" if first == last else f"S{first}–S{last}" for first, last in spans)


def _cut(text: str, limit: int) -> str:
    return one_line(inert(text), limit)


class TurnWriter:
    """Writes up turns in the order they were spoken, which is how it sees a change of answer."""

    def __init__(self, roster: Roster, locale: Locale, quoter: Quoter | None = None) -> None:
        self._roster = roster
        self._locale = locale
        self._quoter = quoter
        self._held: dict[str, str] = {}
        self._errors: dict[str, str] = {}

    def cause(self, participant_id: str, error: str) -> str:
        """An error in full, unless it is this participant's last one over again."""
        repeated = self._errors.get(participant_id) == error
        self._errors[participant_id] = error
        return self._locale.say("same_error") if repeated else error

    def forget_errors(self) -> None:
        """For a reader who was not shown them."""
        self._errors.clear()

    def speech(self, turn: Turn | TurnEnd, may_switch: bool = True) -> ShownTurn:
        seat, held, say = turn.participant_id, turn.position, self._locale.say
        who = self._roster.name(seat), self._beside_name(turn), self._roster.place(seat)
        tools = tool_uses(turn.tool_calls, turn.tool_results, self._locale)
        if not turn.error:
            self._errors.pop(seat, None)
        if held is None and turn.data and (gist := display_of(self._locale.protocol).gist(turn.data, self._locale)):
            anchor = f"draft-{inert_line(str(turn.data['draft']))}" if "draft" in turn.data else ""
            return ShownTurn(*who, answer=gist, analysis=Repeats(gist).fresh(turn.content), tools=tools, anchor=anchor)
        if held is None:
            return ShownTurn(*who, error=self._failure(turn), analysis=Repeats().fresh(turn.content), tools=tools)
        before, self._held[seat] = self._held.get(seat, held.answer), held.answer
        moved = position(before, self._locale.language) != position(held.answer, self._locale.language)
        stated = None if "no_confidence" in turn.flags else held.confidence
        repeats, display = Repeats(held.answer), display_of(self._locale.protocol)
        return ShownTurn(
            *who,
            answer=inert_line(display.answer(held.answer, self._locale)),
            stated=stated,
            confidence="" if stated is None else say("confidence", confidence=stated),
            switch=say("switched", old=display.answer(before, self._locale)) if moved and may_switch else "",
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
            return self._locale.say("no_position") if turn.phase in CARD_PHASES else ""
        seat, model = turn.participant_id, turn.participant.model if isinstance(turn, TurnEnd) else turn.model_id
        cause = sentence(self._roster.unsigned(seat, turn.error, model))
        return self._locale.say("failed", cause=self.cause(seat, cause))

    def _challenge(self, held: Position) -> str:
        if not held.challenged:
            return ""
        point, reason = inert_line(held.challenge_target or ""), inert_line(held.challenge_reason or "")
        key = "challenge_on" if Repeats(reason).fresh(point) else "challenge"
        return self._locale.say(key, seat=self._roster.name(held.challenged), point=point, reason=reason).strip()

    def _notes(self, turn: Turn | TurnEnd, held: Position) -> list[str]:
        say = self._locale.say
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


def transcript(debate: Debate, locale: Locale) -> list[Section]:
    """A section for each round; or, where models share roles, for each phase."""
    roster, display = Roster(debate.participants), display_of(debate.protocol)
    turn_writer = TurnWriter(roster, locale, Quoter.of(debate, locale) if debate.sources else None)

    def shown(turns: Iterable[Turn]) -> list[ShownTurn]:
        return [display.turn(turn_writer.speech(one, _may_switch(debate, one)), one, debate, locale) for one in turns]

    sections: list[Section] = []
    if not roster.seated:
        for (number, phase), turns in groupby(debate.turns, lambda turn: (turn.round_number, turn.phase)):
            said = _stand_ins(shown(turns), locale)
            if kept := [one for one in said if one.stance or one.analysis or one.tools or one.notes]:
                sections.append(Section(f"round-{len(sections)}", locale.phase_title(phase, number), [*kept]))
        return sections
    rounds = [(0, debate.opening_turns, None), *((r.number, r.turns, r.stability_score) for r in debate.rounds)]
    for number, held, score in rounds:
        after = [_stability(debate, score, locale), *_exchanges(debate, number, roster, locale)]
        lines = [Lines(list(filter(None, after)))] if any(after) else []
        if held:
            sections.append(Section(f"round-{number}", locale.round_title(number), [*shown(held), *lines]))
    return sections


def _stand_ins(speeches: list[ShownTurn], locale: Locale) -> Iterator[ShownTurn]:
    """The same turns, where the first of a model that takes over a role says so."""
    since_failure: dict[str, set[str]] = {}
    for speech in speeches:
        models = since_failure.get(speech.seat)
        if speech.error:
            since_failure.setdefault(speech.seat, set()).add(speech.persona)
        elif models and speech.persona not in models:
            models.add(speech.persona)
            note = locale.say("stands_in_for", model=speech.persona, role=speech.seat)
            yield replace(speech, notes=[note, *speech.notes])
            continue
        yield speech


def has_course(debate: Debate) -> bool:
    return Roster(debate.participants).seated and display_of(debate.protocol).has_answers


def course(rounds: Sequence[Section]) -> dict[str, list[ShownTurn | None]]:
    """Each seat's first turn in each round, with None where it did not speak."""
    turns = [[block for block in reversed(held.blocks) if isinstance(block, ShownTurn)] for held in rounds]
    by_seat = [{turn.seat: turn for turn in some} for some in turns]
    seats = sorted((turn for some in turns for turn in some), key=lambda turn: turn.place)
    return {turn.seat: [held.get(turn.seat) for held in by_seat] for turn in seats}


def _stability(debate: Debate, score: float | None, locale: Locale) -> str:
    threshold = getattr(debate.details, "stability_threshold", None)
    return locale.stability(score, threshold) if score is not None and isinstance(threshold, float) else ""


def _may_switch(debate: Debate, turn: Turn) -> bool:
    """Once there is a verdict its count decides, since the judge may have found that two wordings mean the same."""
    if debate.verdict is None:
        return True
    switches = debate.verdict.tally.switches
    return any((switch.participant_id, switch.round) == (turn.participant_id, turn.round_number) for switch in switches)


def _exchanges(debate: Debate, number: int, roster: Roster, locale: Locale) -> list[str]:
    answered = [given for given in debate.user_answers if given.round_number == number]
    asked = [locale.say("asks", seat=roster.name(given.asked_by), question=given.question) for given in answered]
    # One reply answers all the questions of a pause.
    replies = dict.fromkeys(locale.say("you_answered", answer=given.answer) for given in answered)
    return [*asked, *replies]
