"""A made-up archive in the shape that AdviceRoom saves. No model said any of this."""

import json
from pathlib import Path

ID = "5b1f6c1e-2a47-4d0b-9c55-0d3e7a8f9b21"
QUESTION = "Faut-il remplacer la chaudière de l'école avant cet hiver ?"
_AT = "2026-04-02T09:15:00.250000+00:00"


def _member(name, active=True):
    persona = {"persona_id": "prudent", "persona_name": "Prudent", "persona_description": "Compte.", "persona_icon": ""}
    identity = {"id": name, "model_id": name, "provider": "llmaas", "display_name": name.title()}
    return identity | persona | {"active": active, "consecutive_skips": 0, "flags": []}


def _turn(name, number, thesis, **changes):
    position = {"thesis": thesis, "confidence": 70, "arguments": ["Elle a trente ans."], "challenged": None}
    position |= {"challenge_quality": "absent", "agrees_with": {}, "disagrees_with": {}, "sentiment": "neutral"}
    return {
        "participant_id": name,
        "round_number": number,
        "phase": "debate" if number else "opening",
        "content": f"Avis de {name}.",
        "position": position if thesis else None,
        "tool_calls": [],
        "tool_results": [],
        "user_question": None,
        "flags": [],
        "tokens_used": 100,
        "duration_ms": 1500,
        "timestamp": _AT,
        "error": None,
    } | changes


def verdict(**changes):
    camps = {
        "camp_a": {"participants": ["heron"], "position": "En octobre"},
        "camp_b": {"participants": "loutre", "position": "En mai"},
    }
    return {
        "type": "consensus_partiel",
        "confidence": 72,
        "summary": "Il faut la remplacer. Seule la date divise.\n",
        "agreement_points": ["Elle est usée.", {"Coût": "élevé"}],
        "divergence_points": [{"topic": "La date", **camps}],
        "recommendation": ["Demander trois devis", "voter le budget"],
        "unresolved_questions": None,
        "key_insights": [2027],
        "synthesizer_model": "grue-2",
        "tokens_used": 300,
        "duration_ms": 900,
    } | changes


def archive(**changes):
    tools = {
        "tool_calls": [{"name": "calc", "arguments": {"expr": "6*7"}}, {"name": "date", "arguments": {}}],
        "tool_results": [
            {"name": "calc", "result": {"status": "success", "result": 42}},
            {"name": "date", "result": {"status": "error", "error": "Hors service"}},
        ],
    }
    second = [_turn("heron", 1, "Oui, en octobre"), _turn("loutre", 1, None, content="", error="Délai dépassé")]
    return {
        "id": ID,
        "question": QUESTION,
        "mode": "parallel",
        "status": "completed",
        "phase": "completed",
        "created_at": _AT,
        "completed_at": None,
        "total_tokens": 400,
        "error": None,
        "participants": [_member("heron"), _member("loutre", active=False)],
        "opening_turns": [_turn("heron", 0, "Oui", **tools), _turn("loutre", 0, "Pas avant mai")],
        "rounds": [{"number": 1, "turns": second, "stability_score": 0.6, "timestamp": _AT}],
        "verdict": verdict(),
        "user_answers": [],
        "metadata": {},
        "stats": {"total_turns": 4, "total_duration_ms": 6000},
    } | changes


def saved(value, name="debate.json"):
    Path(name).parent.mkdir(exist_ok=True)
    Path(name).write_text(value if isinstance(value, str) else json.dumps(value, indent=2), encoding="utf-8")
    return name
