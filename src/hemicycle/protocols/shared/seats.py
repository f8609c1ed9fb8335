"""What a seat is shown and the card that it returns: how long, and what a small model needs besides."""

import json
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import TypeVar, cast

from hemicycle.core.call import (
    CALCULATOR,
    Conversation,
    Excerpt,
    Group,
    ListOf,
    Maybe,
    Message,
    OneOf,
    Percent,
    Prose,
    Shape,
    Words,
)
from hemicycle.core.debate import Phase
from hemicycle.core.plan import Plan, Seat
from hemicycle.core.request import Length
from hemicycle.core.verdict import Card, Opinion
from hemicycle.floor.speech import Form, Speech
from hemicycle.protocols.shared.briefing import Shown
from hemicycle.protocols.shared.templates import render
from hemicycle.protocols.shared.transcript import (
    Clarification,
    Detail,
    Said,
    Transcript,
    checked,
    clarifications,
    earlier_debates,
    history,
    in_reading_order,
    language_rule,
    latest,
    shown,
    shown_sources,
)
from hemicycle.rules.answer_schema import shape_of, tokens_for
from hemicycle.rules.answers import on_the_table
from hemicycle.rules.privacy import admits
from hemicycle.rules.replies import MAX_ARGUMENTS, read_card, read_opinion
from hemicycle.rules.reply_json import find_object
from hemicycle.rules.values import value_of

T = TypeVar("T")


TEMPERATURE = 0.0


@dataclass(frozen=True)
class Size:
    words: int
    """What the prompt asks of the analysis or the report."""
    max_tokens: int
    """The limit on the whole reply, with room for the other fields and for languages that take more tokens."""
    sentences: tuple[int, int]
    """The least and most that a small model writes."""


_TURNS: dict[Length, Size] = {
    "short": Size(80, 900, (1, 2)),
    "normal": Size(200, 1500, (2, 3)),
    "long": Size(500, 3000, (4, 7)),
}
_REPORTS: dict[Length, Size] = {
    "short": Size(120, 1500, (1, 2)),
    "normal": Size(400, 3000, (2, 3)),
    "long": Size(1200, 6000, (4, 7)),
}
_BLITZ_TURN = Size(60, 700, (1, 2))
_OTHER_FIELDS_TOKENS = 400


def turn_size(plan: Plan, round_number: int) -> Size:
    if plan.request.protocol == "council" and round_number:
        return Size(plan.council.focused_tokens // 4, plan.council.focused_tokens + _OTHER_FIELDS_TOKENS, (1, 2))
    size = _BLITZ_TURN if plan.mode == "blitz" else _TURNS[plan.length]
    return replace(size, max_tokens=size.max_tokens + tokens_for(plan.request.schema)) if plan.request.schema else size


def report_size(plan: Plan) -> Size:
    return _REPORTS[plan.length]


def in_french(plan: Plan) -> bool:
    return (plan.language or "").partition("-")[0] == "fr"


def has_parts(plan: Plan) -> bool:
    """Whether the question asks several things, of which a small model would answer only the first."""
    question = plan.request.question[:1000]
    return question.count("?") > 1 or bool(re.search(r":[^:?,]*+,[^:?]*+\?|\n[ \t]*+(?:[-*]|\d[.)]) ", question))


def example(plan: Plan, *, sourced: bool) -> list[Message]:
    """A question and its reply. Small models answer in the language of the example, whatever they are told."""
    question, reply = render("shared/prompts/small_example", french=in_french(plan), sourced=sourced).split("\n---\n")
    return [Message("user", question), Message("assistant", reply)]


def card_shape(plan: Plan, answers: Sequence[str], others: Sequence[Said], quotes: Sequence[str]) -> Group:
    """The thesis comes before the answer, which is then short. The challenge comes last, or it becomes the answer.

    After the opening the answer is one of those on the table: left free, it turns into a remark about the other seat.
    """
    size = turn_size(plan, bool(others))
    fields: dict[str, Shape] = {
        **_quoting(quotes),
        "analysis": Prose(1, size.sentences[0]) if others else _analysis(plan, size),
        "thesis": Prose(),
        "answer": OneOf(tuple(answers)) if answers else Words(),
        "confidence": Percent(),
    }
    if plan.request.schema:
        fields["answer"] = shape_of(plan.request.schema)
    elif has_parts(plan) and not answers:
        # A few words cannot answer several parts, and come out garbled. The thesis serves as the answer.
        del fields["answer"]
    if others:
        targets = OneOf(tuple(sorted(turn.seat.label for turn in others)))
        points = OneOf(tuple(sorted({turn.card.answer for turn in others})))
        fields["challenge"] = Group({"target": targets, "point": points, "reason": Prose()})
    return Group(fields)


def opinion_shape(plan: Plan, options: Sequence[str], quotes: Sequence[str]) -> Group:
    """A small judge works the question out in a seat's format, which the example shows, and picks only afterwards.

    Asked outright which card is better, it takes the option that the question names first. Asked for an objection,
    or for what would change the verdict, it argues for its own answer again, so the dissent is taken from a seat. It
    groups no answers: it finds Sydney and Canberra the same, and a false consensus is worse than a false split.
    """
    fields: dict[str, Shape] = {**_quoting(quotes), "analysis": _analysis(plan, report_size(plan)), "thesis": Prose()}
    if options:
        fields["answer"] = OneOf(tuple(options))
    return Group(fields | {"confidence": Percent()})


def read_small_opinion(text: str, *, answers: Sequence[str], language: str | None) -> Opinion:
    fields = find_object(text, "analysis") or {}
    usual: dict[str, object] = {
        "summary": " ".join(str(fields.get(name) or "") for name in ("thesis", "analysis")),
        "same_answers": [],
    }
    return read_opinion(json.dumps(fields | usual), answers=answers, language=language)


def _quoting(quotes: Sequence[str]) -> dict[str, Shape]:
    """The quote comes first, so that what follows is about it."""
    return {"quote": Excerpt(tuple(quotes))} if quotes else {}


def _analysis(plan: Plan, size: Size) -> Prose:
    least, most = size.sentences
    return Prose(1, most + 2) if has_parts(plan) else Prose(least, most)


def seat_speech(plan: Plan, seat: Seat, round_number: int, transcript: Transcript) -> Speech[Card]:
    view = _View(plan, seat, round_number, transcript)
    peers, shape = view.peers(round_number), view.shape(round_number)

    def read(text: str) -> Card:
        field = "answer" if "answer" in shape.fields else "thesis"
        choices, schema = plan.request.choices, plan.request.schema
        card = read_card(text, choices=choices, peers=peers, language=plan.language, answer_in=field, schema=schema)
        if not may_ask(plan, seat, round_number):
            card = card.model_copy(update={"question_for_user": None})
        return checked(card, view.sources(Detail.CARD))

    form = Form(
        kind=Card,
        shape=shape,
        read=read,
        max_tokens=turn_size(plan, round_number).max_tokens,
        streamed_field="analysis",
        lack=partial(_missing_challenge, peers=peers, least=plan.tuning.challenge_characters),
    )
    temperature = TEMPERATURE if seat.model.small else plan.tuning.temperature
    if plan.request.protocol == "hypothesis":
        temperature = plan.hypothesis.temperature
    debating = plan.request.protocol == "debate"
    return Speech(
        f"round/{round_number}/seat/{seat.label}",
        seat,
        round_number,
        view.prompts,
        form,
        temperature,
        phase=phase_of(plan, round_number),
        tools=debating and not seat.model.small and seat.model.provider != "command",
        again=view.in_rounds and round_number < plan.rounds,
    )


def phase_of(plan: Plan, round_number: int) -> Phase:
    if plan.request.protocol == "council":
        return "focused_debate" if round_number else "opinions"
    return "debate" if round_number else "opening"


def may_ask(plan: Plan, seat: Seat, round_number: int) -> bool:
    """An answer is followed by another round, so the round that it adds past the cap can ask nothing."""
    asks = plan.request.protocol == "debate" and not plan.request.no_questions
    return asks and not seat.model.small and 1 <= round_number <= plan.rounds


def _missing_challenge(card: Card, peers: list[str], least: int) -> str | None:
    if not peers or (card.challenge and len(card.challenge.reason) >= least):
        return None
    letters = ", ".join(peers)
    return f"`challenge` needs a `target` among {letters}, a `point`, and a `reason` of {least} characters or more"


class _View:
    """One seat's view of the debate, in this round and in each before it."""

    def __init__(self, plan: Plan, seat: Seat, round_number: int, transcript: Transcript) -> None:
        self.plan = plan
        self.seat = seat
        self.round = round_number
        self.said = list(transcript.said)
        self.replies = list(transcript.clarifications)
        self.briefing = transcript.briefing
        self._worded = transcript.worded
        self.in_rounds = plan.request.protocol in ("debate", "hypothesis") and plan.rounds > 0
        self.folder = "shared/prompts/small_" if seat.model.small else "shared/prompts/"

    def sources(self, detail: Detail) -> Shown:
        return shown_sources(self.plan, self.seat, self.briefing, detail)

    def visible(self, round_number: int) -> list[Said]:
        """The turns that the seat could see when it spoke in this round."""
        if self.plan.mode != "standard" or round_number == 0:
            return [turn for turn in self.said if turn.round < round_number]
        own = (at for at, turn in enumerate(self.said) if (turn.seat.id, turn.round) == (self.seat.id, round_number))
        return self.said[: next(own, len(self.said))]

    def peers(self, round_number: int) -> list[str]:
        return sorted({turn.seat.label for turn in self.visible(round_number)} - {self.seat.label})

    def table(self, round_number: int) -> list[str]:
        return on_the_table((turn.card.answer for turn in latest(self.visible(round_number))), self.plan.language)

    def shape(self, round_number: int) -> Group:
        choices, peers = self.plan.request.choices, self.peers(round_number)
        if self.seat.model.small:
            others = [turn for turn in latest(self.visible(round_number)) if turn.seat.id != self.seat.id]
            return card_shape(
                self.plan, choices or self.table(round_number), others, self.sources(Detail.CARD).quotable
            )
        fields: dict[str, Shape] = {"analysis": Prose()}
        # A change of schema would void the cache of the whole prompt. Where it would not, the challenge is enforced.
        steady = self.in_rounds and self.seat.model.caches_its_schema
        if targets := sorted({seat.label for seat in self.plan.seats} - {self.seat.label}) if steady else peers:
            challenge = Group({"target": OneOf(tuple(targets)), "point": Prose(), "reason": Prose()})
            fields["challenge"] = Maybe(challenge) if steady else challenge
        schema = self.plan.request.schema
        answer = shape_of(schema) if schema else OneOf(tuple(choices)) if choices else Words()
        fields |= {"answer": answer, "thesis": Prose(), "confidence": Percent()}
        fields["arguments"] = ListOf(Prose(), MAX_ARGUMENTS)
        fields["evidence"] = ListOf(Group({"source": Words(), "quote": Prose()}))
        fields["flags"] = ListOf(Words())
        if may_ask(self.plan, self.seat, 1 if steady else round_number):
            fields["question_for_user"] = Maybe(Prose())
        return Group(fields)

    def prompts(self) -> Iterator[Conversation]:
        yield self._whole()
        for detail in (Detail.CARD, Detail.BRIEF, Detail.BARE):
            yield self._folded(detail)

    def _whole(self) -> Conversation:
        """Each earlier prompt and reply unchanged, then what is new, so that providers' prefix caches hit."""
        detail = Detail.ANALYSIS if self.plan.length == "long" else Detail.CARD
        messages = [*self._once("preamble", turn_size(self.plan, self.round), self._preamble)]
        seen, since = 0, -1
        own = {turn.round: turn.card for turn in self.said if turn.seat.id == self.seat.id}
        for number in [*own, self.round]:
            visible = self.visible(number)
            new = [turn for turn in visible[seen:] if turn.seat.id != self.seat.id]
            replies = [reply for reply in self.replies if since <= reply.round < number]
            turn = partial(self._turn, number, new, replies, detail, first=since < 0)
            messages.append(self._once(("turn", number), (visible, new, replies, since), turn))
            if number in own:
                reply = partial(self._own_reply, number, own[number])
                messages.append(self._once(("reply", number), (visible, own[number]), reply))
            seen, since = len(visible), number
        return tuple(messages)

    def _once(self, part: object, inputs: object, word: Callable[[], T]) -> T:
        """What `word` gives, worked out again only if the plan, the sources or these `inputs` have changed."""
        key, inputs = (self.seat.id, part), (self.plan, self.seat, self.briefing, inputs)
        if key not in self._worded or self._worded[key][0] != inputs:
            self._worded[key] = inputs, word()
        return cast(T, self._worded[key][1])

    def _folded(self, detail: Detail) -> Conversation:
        visible = self.visible(self.round)
        past = history(visible, detail)
        return (
            *self._preamble(),
            self._turn(self.round, latest(visible), self.replies, detail, first=True, history=past),
        )

    def _preamble(self) -> list[Message]:
        text = render(
            f"{self.folder}seat",
            seat=self.seat,
            language=language_rule(self.plan),
            size=turn_size(self.plan, self.round),
            sourced=bool(self.briefing),
            uses_tools=self.plan.request.protocol == "debate" and admits(self.plan, CALCULATOR),
            request=self.plan.request,
            french=in_french(self.plan),
        )
        return [
            Message("system", text),
            *(example(self.plan, sourced=bool(self.briefing)) if self.seat.model.small else []),
        ]

    def _turn(
        self,
        number: int,
        turns: list[Said],
        replies: list[Clarification],
        detail: Detail,
        *,
        first: bool,
        history: list[str] | None = None,
    ) -> Message:
        ordered = in_reading_order(turns, self.plan, self.seat.label, number)
        text = render(
            f"{self.folder}turn",
            request=self.plan.request,
            seat=self.seat,
            round=number,
            template=self.plan.template if first else "",
            earlier=earlier_debates(self.plan, detail) if first else [],
            sources=self.sources(detail) if first else None,
            history=history or [],
            turns=[shown(turn, detail) for turn in ordered],
            replies=clarifications(replies, detail),
            table=self.table(number),
            peers=self.peers(number),
            own=next((turn.card for turn in latest(self.visible(number)) if turn.seat.id == self.seat.id), None),
            may_ask=may_ask(self.plan, self.seat, number),
            language=language_rule(self.plan),
            french=in_french(self.plan),
            has_parts=has_parts(self.plan),
        )
        return Message("user", text)

    def _own_reply(self, number: int, card: Card) -> Message:
        quotes = [quote.model_dump(include={"source", "quote"}) for quote in card.evidence]
        fields = card.model_dump() | {"evidence": quotes, "quote": quotes[0]["quote"] if quotes else ""}
        if self.plan.request.schema:
            fields["answer"] = value_of(card.answer)
        return Message(
            "assistant", json.dumps({name: fields[name] for name in self.shape(number).fields}, ensure_ascii=False)
        )
