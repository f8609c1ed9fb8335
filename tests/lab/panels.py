"""A sound panel on the loopback provider, into which a test puts one defect."""

import json
import re

from hemicycle.lab.judges.records import SHIPPED, read_cases
from tests.loopback.exchange import Act

KINDS = {case.hypothesis: case.kind for case in read_cases(SHIPPED)}
_ANSWERS = {"solid": ("true", "true"), "false": ("false", "false"), "contested": ("true", "false")}
_GRADES = {"solid": "CONFIRMED", "false": "REJECTED", "contested": "NUANCED", "open": "PENDING"}


def step_of(asked):
    system = asked.messages[0][1]
    return "grade" if "You grade" in system else "mark" if "You score" in system else "seat"


def kind_of(asked):
    return next((kind for hypothesis, kind in KINDS.items() if hypothesis in asked.last), "contested")


def makers_shown(asked):
    return dict(re.findall(r"Seat (\w) is a model made by (\S+)\.", asked.last))


class Panel:
    """`seat`, `grade` and `mark` give, for a request, the fields that differ from the sound ones; or a whole Act."""

    def __init__(self, server):
        self.server = server
        self.seat = self.grade = self.mark = lambda asked: {}
        server.usually = self._act

    def asked(self, step):
        return [asked for asked in self.server.requests if step_of(asked) == step]

    def _act(self, asked):
        step, kind = step_of(asked), kind_of(asked)
        change = getattr(self, step)(asked)
        if isinstance(change, Act):
            return change
        if step == "seat":
            side = "hold seat B" in asked.messages[0][1]
            return Act({"answer": _ANSWERS.get(kind, ("unknown",) * 2)[side]} | change)
        sound = {"grade": _GRADES[kind], "confidence": 90} if step == "grade" else {"score_a": 70, "score_b": 60}
        return Act(text=json.dumps({"reasoning": "Because."} | sound | change))
