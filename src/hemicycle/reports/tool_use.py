"""A tool's call and its result, on one line."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass

from hemicycle.core.text import one_line
from hemicycle.core.tools import ToolCall, ToolResult
from hemicycle.reports.coverage import runs
from hemicycle.reports.safe import inert
from hemicycle.reports.voice import Voice, sentence

_LONGEST_ARGUMENTS = 160
_LONGEST_RESULT = 100


@dataclass(frozen=True)
class ToolUse:
    line: str
    failed: bool


def tool_uses(calls: Sequence[ToolCall], results: Sequence[ToolResult], voice: Voice) -> list[ToolUse]:
    """Each call with its result. Some providers give no ids, or the same one twice, so order settles those."""
    waiting, uses = list(results), []
    for call in calls:
        result = next((given for given in waiting if (given.call_id, given.name) == (call.id, call.name)), None)
        if result:
            waiting.remove(result)
        uses.append(tool_use(call, result, voice))
    return uses


def tool_use(call: ToolCall, result: ToolResult | None, voice: Voice) -> ToolUse:
    asked = f"{call.name} {_arguments(call, voice)}"
    if result and result.error:
        return ToolUse(voice.say("tool_failed", call=asked, cause=sentence(result.error)), failed=True)
    given = result and (_sources(result.sources) or _cut(result.text, _LONGEST_RESULT))
    line = voice.say("tool_gave", call=asked, result=given or voice.say("nothing_given"))
    return ToolUse(voice.say("cached", line=line) if result and result.cached else line, failed=False)


def _arguments(call: ToolCall, voice: Voice) -> str:
    values = list(call.arguments.values())
    if call.malformed is not None:
        values = [call.malformed]
    if len(values) == 1 and isinstance(values[0], str):
        return voice.say("quoted", answer=_cut(values[0], _LONGEST_ARGUMENTS))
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
