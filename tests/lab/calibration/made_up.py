"""Made-up labelled answers, and calibrations with round numbers."""

import json
import random

from hemicycle.core.calibration import Calibration, Figures, Scope, Stage
from hemicycle.core.data import now
from hemicycle.models.home import open_home
from hemicycle.protocols.shared.calibration import identity_of
from hemicycle.store.calibrations import Calibrations

SKILLS = {"a": 0.7, "b": 0.9, "c": 0.8, "d": 0.6, "e": 0.65}
POLL_STAGES = [Stage(weights=[1.6, 1.4, 1.3, 1.2, 1.1][:seats], none=0) for seats in (2, 3, 4, 5)]


def rows(count=200, seed=0, skills=SKILLS):
    """On a hard question every model is worse, and they tend to fall into the same trap."""
    draws = random.Random(seed)

    def answer(skill, hard):
        if draws.random() < 0.02:
            return None
        return "right" if draws.random() < skill ** (4 if hard else 0.5) else draws.choice(["trap", "trap", "x", "y"])

    hardness = [draws.random() < 0.25 for _ in range(count)]
    return [
        {"id": number, "gold": "right", "answers": {model: answer(skill, hard) for model, skill in skills.items()}}
        for number, hard in enumerate(hardness)
    ]


def lines(given):
    return "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in given)


def result(protocol="debate", count=200):
    """An eval of a, b and c whose protocol always sides with b."""

    def arm(answer):
        return {"answer": answer, "camp": answer, "correct": answer == "right", "probability": None}

    items = [
        {"arms": {f"member:{m}": arm(row["answers"][m]) for m in "abc"} | {"protocol": arm(row["answers"]["b"])}}
        for row in rows(count)
    ]
    return {"dataset": "sums.csv", "protocol": protocol, "models": list("abc"), "items": items}


def store(bench, name="sums", models="cabde", protocol="poll", stages=None, identities=None, **scope):
    """It measured the models that the bench has now, on answers that are names, unless `scope` says otherwise."""
    spec = open_home().catalogue.spec
    judge = {} if protocol == "poll" else {"j": identity_of(spec("j"))}
    identities = identities or {model: identity_of(spec(model)) for model in models}
    usual = {"models": identities, "judge": judge, "kinds": ["name"]}
    figures = Figures(
        folds=5, accuracy=0.9, accuracy_low=0.8, accuracy_high=0.95, calibration_error=0.02, effective_voters=1.7
    )
    calibration = Calibration(
        name=name,
        protocol=protocol,
        models=list(models),
        dataset="sums.csv",
        sample_size=1200,
        created_at=now(),
        stages=stages or POLL_STAGES[: len(models) - 1],
        figures=figures,
        scope=Scope(**usual | scope),
    )
    return Calibrations(bench.home).save(calibration)
