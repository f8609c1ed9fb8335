"""What a debate will take, found by building its real prompts around cards of a given size."""

import math
from collections.abc import Iterator
from typing import Any

from hemicycle.core.call import Call, Tokens
from hemicycle.core.card import Card, Challenge
from hemicycle.core.debate import Usage
from hemicycle.core.errors import InputError
from hemicycle.core.plan import Plan, Seat
from hemicycle.floor.floor import reservation
from hemicycle.floor.form import MORE_ROOM, Speech
from hemicycle.protocols.debate.judge_speech import judge_speech
from hemicycle.protocols.debate.seat_speech import may_ask, seat_speech
from hemicycle.protocols.debate.sizes import turn_size
from hemicycle.protocols.debate.transcript import Said, Transcript
from hemicycle.rules import money

_USUAL_ROUNDS = 2
_USUAL_BYTES_A_TOKEN = 4
_USUAL_SHARE_OF_THE_LIMIT = 0.4
_USUAL_SHARE_OF_REASONING = 0.2
_USUAL_SMALL_REPLY = 120


def expected(plan: Plan) -> Usage:
    total = Usage()
    for speech in _speeches(plan, min(plan.rounds, _USUAL_ROUNDS), at_the_limit=False):
        model = speech.seat.model
        read = money.prompt_tokens(_first_call(speech).messages) * 3 // _USUAL_BYTES_A_TOKEN
        written = _reply_tokens(speech.seat, speech.form.max_tokens, at_the_limit=False)
        thought = int(model.reasoning_tokens * _USUAL_SHARE_OF_REASONING)
        total += money.usage_of(Tokens(input=read, output=min(written + thought, speech.max_output)), model.price)
    return total


def worst(plan: Plan) -> Usage:
    """Every round, every reply at its limit and then asked for again with more room, and nothing read from a cache."""
    total = Usage()
    extra_round = any(may_ask(plan, seat, plan.rounds) for seat in plan.seats)
    for speech in _speeches(plan, plan.rounds + extra_round, at_the_limit=True):
        model = speech.seat.model
        read = money.prompt_tokens(_first_call(speech).messages)
        hearings = 2 if speech.closing and plan.decide == "vote" else 1
        for written in (speech.max_output, min(speech.max_output * MORE_ROOM, model.context_window - read)) * hearings:
            usage = money.usage_of(Tokens(input=read, output=written), model.price)
            total += usage.model_copy(update={"cost_usd": model.price and money.most_cost(read, written, model.price)})
    if plan.budget is not None and total.cost_usd is not None:
        return total.model_copy(update={"cost_usd": min(total.cost_usd, plan.budget)})
    return total


def verdict_share(plan: Plan) -> float:
    """Enough for the judge to read an opening of usual size. A longer debate is shortened to what is left."""
    *_, verdict = _speeches(plan, 0, at_the_limit=False)
    return reservation([verdict])


def minimum_budget(plan: Plan) -> float | None:
    """What an opening and a verdict reserve, rounded up to an amount that prints exactly."""
    if any(seat.model.price is None for seat in (*plan.seats, plan.judges[0])):
        return None
    needed = reservation(_speeches(plan, 0, at_the_limit=False))
    steps = 100 if needed >= 1 else 10_000
    return math.ceil(needed * steps * (1 + 1e-9)) / steps


def check_windows(plan: Plan) -> None:
    """Refuse, before anything is paid for, a question that would leave a model no room for the debate."""
    for speech in _speeches(plan, 1, at_the_limit=False):
        if next(speech.fitting_calls(), None) is None:
            model = speech.seat.model
            needed = money.prompt_tokens(list(speech.prompts())[-1]) + speech.max_output
            raise InputError(
                f"The question is too long for {model.id}: with its instructions and reply it needs about {needed:,} "
                f"tokens, and the window is {model.context_window:,}. Shorten it, choose another model, or raise "
                "`context_window` in the settings."
            )


def _speeches(plan: Plan, rounds: int, *, at_the_limit: bool) -> Iterator[Speech[Any]]:
    transcript = Transcript()
    for number in range(rounds + 1):
        for seat in plan.seats:
            yield seat_speech(plan, seat, number, transcript)
            transcript.said.append(Said(seat, number, _sample_card(plan, seat, number, at_the_limit)))
    yield judge_speech(plan, plan.judges[0], "", transcript, [])


def _first_call(speech: Speech[Any]) -> Call:
    return next(speech.fitting_calls(), None) or Call(list(speech.prompts())[-1], speech.form.shape, speech.max_output)


def _reply_tokens(seat: Seat, limit: int, *, at_the_limit: bool) -> int:
    if at_the_limit:
        return limit
    return _USUAL_SMALL_REPLY if seat.model.small else int(limit * _USUAL_SHARE_OF_THE_LIMIT)


def _sample_card(plan: Plan, seat: Seat, number: int, at_the_limit: bool) -> Card:
    size = _reply_tokens(seat, turn_size(plan).max_tokens, at_the_limit=at_the_limit) * _USUAL_BYTES_A_TOKEN
    tenth = "x" * (size // 10)
    return Card(
        analysis=tenth * 5,
        answer=f"the answer of seat {seat.label}",
        thesis=tenth,
        arguments=[tenth] * 3,
        challenge=Challenge(target="A", point="", reason=tenth) if number else None,
    )
