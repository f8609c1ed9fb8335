"""Reads the debates that AdviceRoom saves. Their shape is the Debate's, less what Hemicycle adds.

Verdicts and positions there hold whatever a model's YAML parsed to, so any text may turn out a list, a table or null.
"""

import json
import math
import re
from string import ascii_uppercase
from typing import Any

from hemicycle.core.errors import InputError
from hemicycle.core.locale import detect
from hemicycle.core.text import one_line

Table = dict[str, Any]

_POINTS = ("agreement_points", "divergence_points", "unresolved_questions", "key_insights")
_CHALLENGE = ("challenged", "challenge_target", "challenge_reason")
_ANSWER_CHARACTERS = 200


def translated(saved: Table) -> Table:
    """The values of a Debate."""
    members = _tables(saved, "participants")
    models = {_words(member.get("id")): member.get("model_id") for member in members}
    opening = [_turn(turn, models) for turn in _tables(saved, "opening_turns")]
    rounds = [
        _given(held) | {"turns": [_turn(turn, models) for turn in _tables(held, "turns")]}
        for held in _tables(saved, "rounds")
    ]
    turns = [*opening, *(turn for held in rounds for turn in held["turns"])]
    # The first release had one mode, and did not name it.
    question, mode = _words(saved["question"]), saved.get("mode") or "standard"
    outcome = _outcome(saved)
    judge = (outcome.get("verdict") or {}).get("synthesizer_model") or ""
    kept = ("id", "question", "created_at", "completed_at", "user_answers")
    return {name: value for name, value in _given(saved).items() if name in kept} | {
        **outcome,
        "mode": mode,
        "participants": [_given(member) | {"label": _letter(place)} for place, member in enumerate(members)],
        "opening_turns": opening,
        "rounds": rounds,
        "language": detect(question),
        "request": {"question": question, "mode": mode},
        "details": {"protocol": "debate", "max_rounds": max(1, len(rounds)), "judge": judge},
        "metadata": _table(saved, "metadata") | {"imported": {"from": "adviceroom"}},
        **_totals(saved, turns, judged=bool(judge)),
    }


def _totals(saved: Table, turns: list[Table], judged: bool) -> Table:
    """It records no price, and does not tell input from output."""
    tokens, duration = saved.get("total_tokens") or 0, _table(saved, "stats").get("total_duration_ms") or 0
    return {
        "usage": {"calls": len(turns) + judged, "input_tokens": tokens, "cost_usd": None, "approximate": True},
        "stats": {"total_duration_ms": duration, "tool_calls_count": sum(len(turn["tool_calls"]) for turn in turns)},
    }


def _outcome(saved: Table) -> Table:
    verdict, phase = _table(saved, "verdict"), saved.get("phase")
    if verdict.get("type") == "error":
        # There, a debate whose judge failed is completed all the same.
        return {"status": "error", "phase": "error", "error": _words(saved.get("error") or verdict.get("summary"))}
    return {
        "status": saved.get("status"),
        "phase": "debate" if phase == "paused" else phase,
        "error": _words(saved.get("error")) or None,
        "verdict": _verdict(verdict) if verdict else None,
    }


def _verdict(saved: Table) -> Table:
    summary, recommendation = _words(saved.get("summary")), _words(saved.get("recommendation"))
    # It has no short answer, and a verdict without one is shown as having chosen none.
    first_sentence = re.split(r"(?<=[.!?])\s+(?=[A-ZÀ-Ý])|\n\n", summary or recommendation, maxsplit=1)[0]
    answer = None if saved.get("type") == "dissensus" else one_line(first_sentence, _ANSWER_CHARACTERS)
    return _given(saved) | {
        "answer": answer or None,
        "confidence": _confidence(saved.get("confidence"), 0),
        "summary": summary,
        "recommendation": recommendation,
        **{name: _lines(saved.get(name)) for name in _POINTS},
    }


def _turn(saved: Table, models: Table) -> Table:
    position = _table(saved, "position")
    return _given(saved) | {
        "model_id": models.get(_words(saved.get("participant_id"))) or "",
        "position": _position(position) if position else None,
        "tool_calls": [_call(call) for call in _tables(saved, "tool_calls")],
        "tool_results": [_result(result) for result in _tables(saved, "tool_results")],
    }


def _position(saved: Table) -> Table:
    thesis = _words(saved.get("thesis"))
    return {
        "answer": one_line(thesis, _ANSWER_CHARACTERS),
        "thesis": thesis,
        "confidence": _confidence(saved.get("confidence"), 50),
        "arguments": _lines(saved.get("arguments")),
        **{name: _words(saved.get(name)) or None for name in _CHALLENGE},
    }


def _call(saved: Table) -> Table:
    name, arguments = _words(saved.get("name")), saved.get("arguments") or {}
    return {"name": name} | ({"arguments": arguments} if isinstance(arguments, dict) else {"malformed": str(arguments)})


def _result(saved: Table) -> Table:
    result = saved.get("result")
    error = _words(result.get("error")) if isinstance(result, dict) else ""
    text = result if isinstance(result, str) else json.dumps(result, ensure_ascii=False)
    return {"name": _words(saved.get("name")), "text": "" if error else text, "error": error or None}


def _confidence(value: object, otherwise: int) -> object:
    return round(value) if isinstance(value, float) and math.isfinite(value) else otherwise if value is None else value


def _letter(place: int) -> str:
    return ascii_uppercase[place : place + 1]


def _lines(value: object) -> list[str]:
    return [line for item in (value if isinstance(value, list) else [value]) if (line := _words(item))]


def _words(value: object) -> str:
    match value:
        case None:
            return ""
        case list():
            return ", ".join(_lines(value))
        case {"participants": who, **stance}:
            return f"{_words(who)}: {'; '.join(_lines(list(stance.values())))}"
        case {"topic": topic, **camps}:
            return " — ".join(_lines([topic, *camps.values()]))
        case dict():
            # YAML reads a sentence that has a colon in it as a table.
            return "; ".join(f"{name}: {_words(item)}" for name, item in value.items())
    return str(value).strip()


def _given(saved: Table) -> Table:
    return {name: value for name, value in saved.items() if value is not None}


def _table(saved: Table, name: str) -> Table:
    value = saved.get(name) or {}
    if not isinstance(value, dict):
        raise InputError(f"It is not a valid debate: `{name}` should be an object.")
    return value


def _tables(saved: Table, name: str) -> list[Table]:
    value = saved.get(name) or []
    if not isinstance(value, list) or not all(isinstance(item, dict) for item in value):
        raise InputError(f"It is not a valid debate: `{name}` should be a list of objects.")
    return value
