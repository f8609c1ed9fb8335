"""The loop behind one speech: request, stream, run tools, read leniently, and try again."""

import asyncio
import hashlib
import itertools
import math
from dataclasses import replace
from typing import Generic

from hemicycle.core.call import Call, Conversation, Cut, Failure, Message, Reply, ToolCall, ToolResult
from hemicycle.core.concurrency import at_once
from hemicycle.core.locale import say
from hemicycle.core.models import ModelSpec
from hemicycle.floor.caller import ModelCaller
from hemicycle.floor.journal import Attempt, Outcome
from hemicycle.floor.speech import D, Speech, fits
from hemicycle.floor.tools import RESULT_TOKENS, Tools, Used, Warn
from hemicycle.rules import money
from hemicycle.rules.money import input_tokens, prompt_tokens, tool_tokens
from hemicycle.rules.replies import UnreadableReplyError
from hemicycle.rules.reply_json import stands_alone, without_quoted, without_reasoning
from hemicycle.rules.tally import draw

_TURN_TOKENS = 16_000
"""The most that all the results of one turn may add to its prompt."""
_LEAST_TOKENS = 300
_CUT = "\n[…] The rest was cut for want of room."
_NO_MORE = "This call was not made: the turn has used all its tool calls."
_REPLY_NOW = "\n\nNo more tool calls are possible. Reply now{}."

_LONGEST_BACKOFF = 16
_NOTICEABLE_SECONDS = 5
MAX_ADJUSTMENTS = 6
_SHRINK = 0.75


def results_allowance(model: ModelSpec) -> int:
    return min(_TURN_TOKENS, model.context_window // 4)


class Exchange:
    def __init__(self, caller: ModelCaller, model: ModelSpec) -> None:
        self._caller = caller
        self._model = model
        self._room = results_allowance(model)
        self.calls_left = caller.plan.evidence.tool_calls
        self.messages: list[Message] = []
        self.calls: list[ToolCall] = []
        self.results: list[ToolResult] = []
        self.seconds_a_call = 0.0
        self._request_cost = 0.0

    def add(self, reply: Reply, used: list[Used], spare_tokens: int) -> None:
        """Record a reply and the results of its first calls. A provider wants an answer to each of the others too."""
        self.messages.append(Message("assistant", reply.text, tuple(reply.tool_calls), reply.whole))
        spare_tokens = int(min(spare_tokens, self._affordable_tokens(requests=1)))
        spare_tokens -= money.prompt_tokens(self.messages[-1:])
        each = max(_LEAST_TOKENS // 3, min(RESULT_TOKENS, min(self._room, spare_tokens) // len(reply.tool_calls)))
        for number, call in enumerate(reply.tool_calls):
            whole = used[number].shown if number < len(used) else _NO_MORE
            text = money.clipped(whole, each)
            self._room -= money.tokens_in(text)
            self.messages.append(Message("tool", text if text == whole else text + _CUT, (call,)))
        self.calls += reply.tool_calls[: len(used)]
        self.results += [one.result for one in used]
        self.calls_left -= len(used)

    def has_room(self, call: Call) -> bool:
        """Whether this request could be followed by results, and by another that reads them."""
        needed = money.input_tokens(call) + call.max_output
        return self.calls_left > 0 and min(self._room, self._model.context_window - needed) >= _LEAST_TOKENS

    def limit_on(self, call: Call) -> str | None:
        """The limit that would leave some seat unable to reply if each did the same. Tools never cost a turn."""
        left = self._caller.seconds_left(closing=False)
        if left is not None and left < 3 * self.seconds_a_call:
            return "deadline"
        self._request_cost = self._caller.reservation(call, self._model)
        return "budget" if self._affordable_tokens(requests=2) < _LEAST_TOKENS else None

    def _affordable_tokens(self, *, requests: int) -> float:
        """How many tokens of results this seat's share of the budget can reserve, beyond so many requests."""
        a_token = money.most_cost(3 if self._caller.limits.budget else 1, 0, money.counted_price(self._model))
        share = self._caller.ledger.left(closing=False) / len(self._caller.plan.seats)
        return (share - requests * self._request_cost) / a_token if a_token else math.inf

    def closed(self, call: Call) -> Call:
        """The same request, in which no further tool may be called."""
        if not self.messages:
            return replace(call, tools=())
        *earlier, last = call.messages
        order = _REPLY_NOW.format(" with the JSON object" if call.shape else "")
        return replace(call, messages=(*earlier, last.followed_by(order)), tools_closed=True)


def digest_of(prompt: Conversation) -> str:
    return hashlib.sha256("\n".join(message.text for message in prompt).encode(errors="replace")).hexdigest()[:16]


def finished(reply: Reply) -> str:
    """The text of a reply, unless the output limit cut it before the model had had its last word."""
    if reply.cut and not stands_alone(reply.text):
        raise UnreadableReplyError("it was cut short")
    return reply.text


def correction(problem: str, *, typed: bool = True) -> str:
    whole = "JSON object" if typed else "text"
    return f"\n\nYour last reply could not be accepted: {problem}. Give the whole {whole} again."


class Speaking(Generic[D]):
    """All that it decides follows from journalled results, so a replay takes the same path."""

    def __init__(self, caller: ModelCaller, tools: Tools, speech: Speech[D], root: str, warn: Warn) -> None:
        self._caller = caller
        self._tools = tools
        self._exchange = Exchange(caller, speech.seat.model)
        self._speech = speech
        self._model = speech.seat.model
        self._root = root
        self._warn = warn
        self._value: D | None = None
        self._failure: Failure | None = None
        self._asked_again = False
        self._note = ""
        self._temperature: float | None = None
        self._from_cache = False
        self._cut: Cut | None = None
        self._cut_at = 0
        self._timed_out = False
        self._malformed = 0
        self._prompt_ceiling = self._model.context_window
        self._passing_failures = 0
        self._adjustments = 0
        self._pause = 0.0
        self._waited = 0.0
        self._digest = ""

    async def run(self) -> Outcome:
        tokens = duration_ms = 0
        for number in itertools.count():
            key = f"{self._root}/request/{number}"
            attempt = self._caller.journal.get(key, Attempt) or await self._request(key)
            if isinstance(attempt, Failure):
                self._failure = attempt
                break
            tokens += attempt.usage.total_tokens
            duration_ms += attempt.duration_ms
            self._pause = 0.0
            if attempt.result.tokens.implausible:
                await self._warn("implausible_usage", self._model.id, model=self._model.id)
            if not await self._take(key, attempt):
                break
        value = self._value
        return Outcome(
            value=None if value is None else value.model_dump(),
            incomplete=value is not None and self._speech.form.lack(value) is not None,
            failure=self._failure if value is None else None,
            tokens=tokens,
            temperature=self._temperature,
            from_cache=self._from_cache,
            cut=self._cut if value is not None else None,
            duration_ms=duration_ms + sum(result.duration_ms for result in self._exchange.results),
            tool_calls=self._exchange.calls,
            tool_results=self._exchange.results,
            prompt=self._digest or digest_of(next(self._speech.prompts())),
        )

    async def _take(self, key: str, attempt: Attempt) -> bool:
        """Act on what came back, and say whether to make another request."""
        speech, reply, exchange = self._speech, attempt.result, self._exchange
        if isinstance(reply, Failure):
            return await self._mend(reply, attempt)
        if not (speech.tools and reply.tool_calls and exchange.calls_left) or reply.cut:
            return self._read(reply)
        used = await at_once(
            self._tools.use(f"{key}/tool/{number}", call, speech.seat.id, speech.round)
            for number, call in enumerate(reply.tool_calls[: exchange.calls_left])
        )
        exchange.seconds_a_call = attempt.duration_ms / 1000
        exchange.add(reply, used, self._model.context_window - attempt.prompt_tokens - speech.max_output)
        return True

    def _read(self, reply: Reply) -> bool:
        """Read a reply, and say whether to ask again. A speech has one second chance."""
        try:
            self._value = self._value_of(reply)
            self._temperature, self._from_cache = reply.temperature, reply.from_cache
            problem = self._speech.form.lack(self._value)
        except UnreadableReplyError as error:
            empty = not (reply.tool_calls or without_reasoning(reply.text).strip())
            problem, remedy = str(error), "Try again, or choose another model"
            if reply.cut or empty:
                thought = empty and bool(reply.cut or reply.text.strip() or reply.whole)
                self._cut, self._cut_at = "thinking" if thought else "writing", reply.tokens.output * reply.cut
                problem = "it was empty or cut short by the output limit"
                if reply.cut or thought:
                    remedy = "Raise its `reasoning_tokens` in the settings, or lower the effort"
            message = f"{self._model.id}: its reply could not be used ({problem}). {remedy}."
            self._failure = Failure(cause="unreadable", message=message)
        if problem is None or self._asked_again:
            return False
        self._asked_again = True
        self._note = correction(problem, typed=bool(self._speech.form.shape))
        return True

    def _value_of(self, reply: Reply) -> D:
        form = self._speech.form
        if form.shape:
            return form.read(without_quoted(finished(reply), self._tools.material()))
        text = without_reasoning(reply.text)
        if not text.strip() or (reply.tool_calls and not reply.cut):
            raise UnreadableReplyError("it holds no answer")
        return form.read(text).model_copy(update={"cut": reply.cut})

    async def _mend(self, failure: Failure, attempt: Attempt) -> bool:
        """Prepare the next request after a failed one, and say whether to make it."""
        self._failure = failure
        self._timed_out |= failure.cause == "timeout"
        if failure.passing:
            return await self._outwait(failure)
        if failure.cause == "malformed":
            # Once more as it was; then without tools, which are what most often goes wrong.
            self._malformed += 1
            self._note = correction("it was not well formed", typed=bool(self._speech.form.shape))
            return self._malformed <= 1 + self._speech.tools
        self._adjustments += 1
        if failure.quirks:
            self._caller.gateway.learn(self._model, failure.quirks)
            for name in failure.quirks.model_dump(exclude_defaults=True):
                change = say(name, self._caller.plan.language)
                await self._warn("request_adjusted", f"{self._model.id}/{name}", model=self._model.id, change=change)
        elif failure.cause == "too_long":
            self._prompt_ceiling = int(attempt.prompt_tokens * _SHRINK)
        else:
            return False
        return self._adjustments <= MAX_ADJUSTMENTS

    async def _outwait(self, failure: Failure) -> bool:
        """Set the pause before the next try, and say whether there is one."""
        calls = self._caller.plan.calls
        self._passing_failures += 1
        growing = calls.backoff * min(2 ** (self._passing_failures - 1), _LONGEST_BACKOFF)
        self._pause = failure.retry_after or growing
        if (failure.retry_after or 0) > calls.max_retry_after:
            return False
        if self._passing_failures >= calls.tries:
            self._pause = max(self._pause, growing)
            if not (failure.status and self._pause and self._waited < calls.patience):
                return False
        self._waited += self._pause
        if failure.status and (self._passing_failures >= calls.tries or self._pause >= _NOTICEABLE_SECONDS):
            seconds = f"{max(calls.patience, self._waited):g}"
            await self._warn(
                "provider_busy", self._model.id, model=self._model.id, status=failure.status, seconds=seconds
            )
        return True

    async def _request(self, key: str) -> Attempt | Failure:
        if self._pause:
            left = self._caller.seconds_left(closing=self._speech.closing)
            if self._failure and left is not None and self._pause >= left:
                message = f"{self._failure.message} The deadline leaves no time to try again."
                return Failure(cause="deadline", message=message)
            await asyncio.sleep(self._pause)
        call = await self._choose(key)
        if call:
            call = await self._with_tools(call)
            wanted = max(map(self._speech.raised_output, (self._cut, self._caller.room.cut_short.get(self._model.id))))
            output = min(wanted, self._model.context_window - input_tokens(call))
            call = call.with_spare(max(0, output - call.max_output))
            return await self._caller.call(key, self._speech, call, cut_at=self._cut_at)
        if self._failure and self._failure.cause == "too_long":
            return self._failure
        message = (
            f"{self._model.id}: even a shortened debate does not fit its window of {self._model.context_window:,} "
            "tokens. Choose a model with a larger one, or set its real `context_window`."
        )
        return Failure(cause="too_long", message=message)

    async def _choose(self, key: str) -> Call | None:
        """The fullest prompt that fits the window. For a verdict, a shorter one may be what the budget allows."""
        speech, model = self._speech, self._model
        call = reason = None
        defined = tool_tokens(await self._tools.offered()) if self._exchange.messages else 0
        offered = tool_tokens(await self._tools.offered()) if speech.tools and self._adjustments else 0
        for prompt in speech.prompts():
            self._digest = self._digest or digest_of(prompt)
            *earlier, last = (*prompt, *self._exchange.messages)
            messages = (*earlier, last.followed_by(self._note))
            if (
                not fits(messages, speech.max_output + defined, model)
                or prompt_tokens(messages) + offered > self._prompt_ceiling
            ):
                reason = "context_folded"
                continue
            call = self._call(messages, key)
            if not speech.closing or self._caller.reservation(call, model) <= self._caller.ledger.left(closing=True):
                if reason:
                    await self._warn(reason, model.id, model=model.id, window=model.context_window)
                break
            reason = "budget_folded"
        return call

    async def _with_tools(self, call: Call) -> Call:
        if not self._speech.tools or not (tools := await self._tools.offered()):
            return call
        call, exchange = replace(call, tools=tools), self._exchange
        if self._malformed > 1:
            return replace(exchange.closed(call), tools=(), tools_closed=False)
        if not exchange.has_room(call):
            return exchange.closed(call)
        if limit := exchange.limit_on(call):
            if any(tool.outside for tool in tools):
                await self._warn("tools_withheld", limit=limit)
            return exchange.closed(call)
        return call

    def _call(self, messages: Conversation, key: str) -> Call:
        speech, follows = self._speech, any(message.role == "assistant" for message in messages)
        return Call(
            messages,
            speech.form.shape,
            speech.max_output,
            speech.temperature,
            draw(self._caller.plan.seed, key),
            cache="write" if speech.again or self._exchange.messages else "read" if follows else "no",
            streamed=self._model.thinks or self._timed_out,
        )
