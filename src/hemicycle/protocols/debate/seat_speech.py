"""What a seat is shown, and the card that it must return."""

import json
from collections.abc import Iterator
from functools import partial

from hemicycle.core.call import Conversation, Message
from hemicycle.core.card import Card
from hemicycle.core.debate import Phase
from hemicycle.core.plan import Plan, Seat
from hemicycle.core.shape import Group, Items, Maybe, OneOf, Percent, Prose, Shape, Words
from hemicycle.core.tools import CALCULATOR
from hemicycle.floor.form import Form, Speech
from hemicycle.protocols.debate import material, small
from hemicycle.protocols.debate.material import Detail
from hemicycle.protocols.debate.sizes import turn_size
from hemicycle.protocols.debate.transcript import Clarification, Said, Transcript, latest
from hemicycle.protocols.sources.briefing import Shown
from hemicycle.protocols.templates import render
from hemicycle.rules.answers import on_the_table
from hemicycle.rules.privacy import admits
from hemicycle.rules.reading import MAX_ARGUMENTS, read_card


def seat_speech(plan: Plan, seat: Seat, round_number: int, transcript: Transcript) -> Speech[Card]:
    view = _View(plan, seat, round_number, transcript)
    peers, shape = view.peers(round_number), view.shape(round_number)

    def read(text: str) -> Card:
        field = "answer" if "answer" in shape.fields else "thesis"
        card = read_card(text, choices=plan.request.choices, peers=peers, language=plan.language, answer_in=field)
        if not may_ask(plan, seat, round_number):
            card = card.model_copy(update={"question_for_user": None})
        return material.checked(card, view.sources(Detail.CARD))

    form = Form(
        kind=Card,
        shape=shape,
        read=read,
        max_tokens=turn_size(plan, round_number).max_tokens,
        streamed_field="analysis",
        lack=partial(_missing_challenge, peers=peers, least=plan.tuning.challenge_characters),
    )
    temperature = small.TEMPERATURE if seat.model.small else plan.tuning.temperature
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
        self.in_rounds = plan.request.protocol in ("debate", "hypothesis") and plan.rounds > 0
        self.folder = "debate/prompts/small_" if seat.model.small else "debate/prompts/"

    def sources(self, detail: Detail) -> Shown:
        return material.sources(self.plan, self.seat, self.briefing, detail)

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
            return small.card_shape(
                self.plan, choices or self.table(round_number), others, self.sources(Detail.CARD).quotable
            )
        fields: dict[str, Shape] = {"analysis": Prose()}
        # A change of schema would void the cache of the whole prompt. Where it would not, the challenge is enforced.
        steady = self.in_rounds and self.seat.model.caches_its_schema
        if targets := sorted({seat.label for seat in self.plan.seats} - {self.seat.label}) if steady else peers:
            challenge = Group({"target": OneOf(tuple(targets)), "point": Prose(), "reason": Prose()})
            fields["challenge"] = Maybe(challenge) if steady else challenge
        fields |= {"answer": OneOf(tuple(choices)) if choices else Words(), "thesis": Prose(), "confidence": Percent()}
        fields["arguments"] = Items(Prose(), MAX_ARGUMENTS)
        fields["evidence"] = Items(Group({"source": Words(), "quote": Prose()}))
        fields["flags"] = Items(Words())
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
        messages = self._preamble()
        seen, since = 0, -1
        own = {turn.round: turn.card for turn in self.said if turn.seat.id == self.seat.id}
        for number in [*own, self.round]:
            visible = self.visible(number)
            news = [turn for turn in visible[seen:] if turn.seat.id != self.seat.id]
            replies = [reply for reply in self.replies if since <= reply.round < number]
            messages.append(self._turn(number, news, replies, detail, first=since < 0))
            if number in own:
                messages.append(self._own_reply(number, own[number]))
            seen, since = len(visible), number
        return tuple(messages)

    def _folded(self, detail: Detail) -> Conversation:
        visible = self.visible(self.round)
        past = material.history(visible, detail)
        return (
            *self._preamble(),
            self._turn(self.round, latest(visible), self.replies, detail, first=True, history=past),
        )

    def _preamble(self) -> list[Message]:
        text = render(
            f"{self.folder}seat",
            seat=self.seat,
            language=material.language_rule(self.plan),
            size=turn_size(self.plan, self.round),
            sourced=bool(self.briefing),
            uses_tools=self.plan.request.protocol == "debate" and admits(self.plan, CALCULATOR),
            request=self.plan.request,
            french=small.in_french(self.plan),
        )
        return [
            Message("system", text),
            *(small.example(self.plan, sourced=bool(self.briefing)) if self.seat.model.small else []),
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
        ordered = material.in_reading_order(turns, self.plan, self.seat.label, number)
        text = render(
            f"{self.folder}turn",
            request=self.plan.request,
            seat=self.seat,
            round=number,
            earlier=material.earlier_debates(self.plan, detail) if first else [],
            sources=self.sources(detail) if first else None,
            history=history or [],
            turns=[material.shown(turn, detail) for turn in ordered],
            replies=material.clarifications(replies, detail),
            table=self.table(number),
            peers=self.peers(number),
            own=next((turn.card for turn in latest(self.visible(number)) if turn.seat.id == self.seat.id), None),
            may_ask=may_ask(self.plan, self.seat, number),
            language=material.language_rule(self.plan),
            french=small.in_french(self.plan),
            has_parts=small.has_parts(self.plan),
        )
        return Message("user", text)

    def _own_reply(self, number: int, card: Card) -> Message:
        quotes = [quote.model_dump(include={"source", "quote"}) for quote in card.evidence]
        fields = card.model_dump() | {"evidence": quotes, "quote": quotes[0]["quote"] if quotes else ""}
        return Message(
            "assistant", json.dumps({name: fields[name] for name in self.shape(number).fields}, ensure_ascii=False)
        )
