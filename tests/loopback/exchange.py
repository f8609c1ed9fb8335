"""What the loopback provider was asked, and what it is told to do about it."""

import json
import re
import time
from dataclasses import dataclass, field
from threading import Event


@dataclass
class Asked:
    format: str
    model: str
    path: str
    headers: dict
    body: dict
    streamed: bool
    messages: list
    """(role, text) pairs, the system prompt first. A tool's result has the role "tool"."""
    max_tokens: int
    offered: list = field(default_factory=list)
    """The names of all the tools defined."""
    tools_closed: bool = False
    """The request forbids a call to any tool but `reply`."""
    steps: list = field(default_factory=list)
    """The history as ("call", id, whether its reasoning came back), ("result", id, None) and ("user", None, None)."""
    query: str = ""
    at: float = field(default_factory=time.monotonic)
    answered_at: float | None = None
    billed: tuple = (0, 0)
    """Input and output tokens."""

    @property
    def text(self):
        return "\n\n".join(text for _, text in self.messages)

    @property
    def tool(self):
        """The tool through which the reply must come, if any."""
        return "reply" if "reply" in self.offered else None

    @property
    def tools(self):
        return [name for name in self.offered if name != "reply"]

    @property
    def tool_results(self):
        return [text for role, text in self.messages if role == "tool"]

    @property
    def last(self):
        return next(text for role, text in reversed(self.messages) if role == "user")

    @property
    def judging(self):
        return self.messages[0][1].startswith("You are the judge")

    @property
    def round(self):
        """0 for the opening, None for a judge."""
        found = re.findall(r"This is round (\d+)", self.last)
        return None if self.judging else int(found[-1]) if found else 0

    @property
    def peers(self):
        found = re.findall(r"another seat \(([A-E, ]+)\)", self.last)
        return found[-1].split(", ") if found else []

    @property
    def table(self):
        found = re.findall(r"<answers>\n(.*?)\n</answers>", self.last, re.DOTALL)
        return found[-1].split("\n") if found else []


@dataclass
class Act:
    """One reply. By default a well-formed card or opinion, in which `fields` replace the usual values."""

    fields: dict = field(default_factory=dict)
    wrap: str = "{}"
    """The text around the JSON, which takes the place of the braces."""
    text: str | None = None
    """The whole reply, in place of any JSON."""
    calls: list = field(default_factory=list)
    """Tools to call, offered or not, as (name, arguments) or (name, arguments, id). Then `text` goes before them.

    Arguments given as a string are sent as they are, in the formats that carry them as text.
    """
    reasoning: str | None = None
    """Sent in the format's own field for it."""
    reasoning_details: list = field(default_factory=list)
    """OpenRouter's field, in the OpenAI format. A stream sends one item in each chunk."""
    finish: str = "stop"
    cut: str | None = None
    """A stream ends with no finish reason: "half" way, or after the "whole" text; or the connection is "dropped"."""
    delay: float = 0.0
    held_until: Event | None = None
    chunk: int = 24
    chunk_delay: float = 0.0
    usage: bool | dict = True
    """Whether counts are reported; in the OpenAI format, also the very object to send."""
    tokens: tuple | None = None
    cached: int = 0
    status: int = 200
    message: str = ""
    code: str | None = None
    raw: str | None = None
    """The whole HTTP body."""
    headers: dict = field(default_factory=dict)


@dataclass
class Made:
    """A tool call on its way to the client."""

    id: str
    name: str
    arguments: str


_SIGNED = "_signed"


def calls_made(asked, act, *, signed):
    """An id says whether reasoning went with it, so that the server need remember nothing."""
    earlier = sum(kind == "call" for kind, _, _ in asked.steps)
    return [
        Made(
            given[0] if given else f"call_{earlier + at + 1}{_SIGNED if signed and at == 0 else ''}",
            name,
            arguments if isinstance(arguments, str) else json.dumps(arguments),
        )
        for at, (name, arguments, *given) in enumerate(act.calls)
    ]


def fault_in_history(asked):
    """What a real provider would refuse in the earlier tool calls, if anything."""
    waiting = []
    for kind, call_id, reasoning_back in [*asked.steps, ("user", None, None)]:
        if kind == "call":
            if call_id.endswith(_SIGNED) and not reasoning_back:
                return f"The signature or reasoning_content issued with {call_id} must be passed back."
            waiting.append(call_id)
        elif kind == "result":
            if call_id not in waiting:
                return f"The result for {call_id} answers no preceding call."
            waiting.remove(call_id)
        elif waiting:
            return f"No result follows the call {waiting[0]}."
    return None


def card(answer, **fields):
    return Act({"answer": answer, **fields})


def error(status, message, code=None, **headers):
    return Act(status=status, message=message, code=code, headers={k.replace("_", "-"): v for k, v in headers.items()})


def usual_reply(asked):
    """It depends on the request alone, so that a call made again gets the same reply."""
    if asked.judging:
        return {
            "same_answers": [],
            "agreement_points": ["Both options work."],
            "divergence_points": [],
            "report": f"The report of {asked.model}.",
            "answer": asked.table[0],
            "confidence": 80,
            "summary": f"The summary of {asked.model}.",
            "recommendation": "Go ahead.",
            "dissent": "It may not scale.",
            "would_change_if": "The load grew tenfold.",
            "key_insights": [],
            "unresolved_questions": [],
        }
    reply = {"analysis": f"A private analysis in round {asked.round}, long enough to be streamed in several chunks."}
    if asked.peers:
        reply["challenge"] = {
            "target": asked.peers[0],
            "point": "the cost",
            "reason": "It leaves out the cost of upkeep.",
        }
    return reply | {
        "answer": "Paris",
        "thesis": f"A thesis in round {asked.round}.",
        "confidence": 70,
        "arguments": ["It is the simplest."],
        "evidence": [],
        "flags": [],
    }
