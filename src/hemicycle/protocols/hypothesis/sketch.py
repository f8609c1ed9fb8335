"""The speeches of a hypothesis that has not been tried, for estimates and reservations."""

from collections.abc import Iterator
from typing import Any

from hemicycle.floor.form import Speech
from hemicycle.protocols.debate.sketch import sketch_rounds
from hemicycle.protocols.debate.transcript import Transcript
from hemicycle.protocols.forecast import Extent, Setting
from hemicycle.protocols.hypothesis.grading import hearings


def sketch(setting: Setting, extent: Extent) -> Iterator[Speech[Any]]:
    plan, transcript = setting.plan, Transcript(briefing=setting.briefing)
    yield from sketch_rounds(plan, transcript, 0 if extent == "least" else plan.rounds, extent)
    for repeats in hearings(plan, transcript):
        yield from repeats
