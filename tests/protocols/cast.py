"""Plays every role on the loopback provider. A reply depends on its request alone, so a replay gets the same one."""

import json
import re
from dataclasses import replace

from tests.loopback.exchange import Act

LEASE = "The rent is 900 euros a month. The tenant may not sublet the flat. Notice is 30 days."
QUOTE = "The tenant may not sublet the flat."
OBJECTION = "A written waiver from the landlord could allow subletting for 3 months."

_STEPS = {
    "notes": "You take notes",
    "route": "You decide how much",
    "searches": "First you write searches",
    "dossier": "You build the dossier",
    "clerk": "You rewrite the council",
    "review": "You review the cards",
    "chair": "You chair a council",
    "editor": "You write the short version",
    "plan": "You plan the research",
    "replan": "The critic has sent the work back",
    "find": "You are the researcher",
    "pick": "First choose the claims",
    "check": "You are the fact-checker",
    "analyse": "You are the analyst",
    "criticise": "You are the critic",
    "write": "You write the team's answer",
    "judge": "You are the judge",
    "grade": "You grade a hypothesis",
}
_AUTHORS = {
    "adversary": "You doubt.",
    "pragmatist": "You look for what will work for the person",
    "divergent": "You make the links",
    "systematist": "You hunt inconsistency",
}


def step_of(asked):
    system = asked.messages[0][1]
    card = "focused" if asked.round else "opinion"
    return next((step for step, words in _STEPS.items() if words in system), card if author_of(asked) else "seat")


def author_of(asked):
    return next((role for role, words in _AUTHORS.items() if words in asked.messages[0][1]), None)


def letters(asked):
    return re.findall(r'<card label="(\w)">', asked.last)


def first_fact(asked):
    """The first sentence of the first source shown."""
    found = re.search(r'(?s)<cited_source id="(\w+)">\nTitle: [^\n]*\n(?:\s*\[[^\]]*\]\n)*(.*?\.)', asked.text)
    return [{"statement": found[2], "source": found[1], "quote": found[2]}] if found else []


def _usual(step, asked):
    task = {"task": "What does the lease say?", "queries": [{"query": "lease sublet"}]}
    return {
        "notes": {"facts": []},
        "route": {"reason": "It takes judgment.", "level": "standard", "sources_needed": False, "legal": False},
        "searches": {"sources_needed": True, "legal": False, "queries": [{"query": "lease sublet"}]},
        "dossier": {"facts": first_fact(asked), "gaps": []},
        "clerk": {"cards": [{"label": label, "thesis": "A neutral thesis."} for label in letters(asked)]},
        "review": {"weaknesses": [], "ranking": sorted(letters(asked)), "diverging": []},
        "chair": {"summary": "It is forbidden.", "report": "It is forbidden.", "answer": (asked.table or [""])[0]}
        | {"confidence": 90, "dissent": OBJECTION, "recommendation": "Ask the landlord."},
        "editor": {"points": ["Forbidden."], "objection": "A written waiver could allow subletting.", "next_step": ""},
        "plan": {"tasks": [task], "legal": False},
        "replan": {"tasks": [{"task": "What else?", "queries": [{"query": "lease waiver"}]}]},
        "find": {"facts": first_fact(asked), "gaps": []},
        "pick": {"claims": [{"claim": "C1", "query": "a fresh look"}]},
        "check": {"reason": "It says so.", **next(iter(first_fact(asked)), {}), "label": "CONFIRMED"},
        "analyse": {"analysis": "The claims agree.", "conclusion": "No."},
        "criticise": {"critique": "Sound.", "score": 8, "decision": "APPROVED", "instructions": []},
        "grade": {"explanation": f"The reasons of {asked.model}.", "grade": "CONFIRMED", "confidence": 90},
        "write": {"report": "It is forbidden.", "answer": "No", "confidence": 90, "summary": "The lease says so."},
    }[step]


class Cast:
    def __init__(self, server):
        self.server = server
        self._changes = {}
        server.usually = self.act

    def on(self, step, change):
        """`change` is fields that replace the usual ones, an Act, or a function from the request to either."""
        self._changes[step] = change

    def act(self, asked):
        step = step_of(asked)
        change = self._changes.get(step, {})
        change = change(asked) if callable(change) else change
        if step == "seat" and "is a hypothesis" in asked.messages[0][1] and not isinstance(change, Act):
            change = {"answer": "true"} | change
        act = change if isinstance(change, Act) else Act(change)
        if step in ("opinion", "focused", "seat", "judge") or act.text is not None:
            return act
        return replace(act, text=json.dumps(_usual(step, asked) | act.fields))

    def asked(self, step):
        return [asked for asked in self.server.requests if step_of(asked) == step]

    @property
    def steps(self):
        return [step_of(asked) for asked in self.server.requests]
