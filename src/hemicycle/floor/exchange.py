"""The tool calls of one turn, and whether there is room for more."""

import math
from dataclasses import replace

from hemicycle.core.call import Call, Message, Reply
from hemicycle.core.model_spec import ModelSpec
from hemicycle.core.tools import ToolCall, ToolResult
from hemicycle.floor.caller import Caller
from hemicycle.floor.reading_tool import RESULT_TOKENS
from hemicycle.floor.tools import Used
from hemicycle.rules import money

_TURN_TOKENS = 16_000
"""The most that all the results of one turn may add to its prompt."""
_LEAST_TOKENS = 300
_CUT = "\n[…] The rest was cut for want of room."
_NO_MORE = "This call was not made: the turn has used all its tool calls."
_REPLY_NOW = "\n\nNo more tool calls are possible. Reply now with the JSON object."


def results_allowance(model: ModelSpec) -> int:
    return min(_TURN_TOKENS, model.context_window // 4)


class Exchange:
    def __init__(self, caller: Caller, model: ModelSpec) -> None:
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
        return replace(call, messages=(*earlier, last.followed_by(_REPLY_NOW)), tools_closed=True)
