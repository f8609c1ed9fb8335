"""Whether two models are independent enough to try a hypothesis."""

import re
from collections.abc import Sequence

from hemicycle.core.model_spec import ModelSpec


def shared_maker(pair: Sequence[ModelSpec]) -> str | None:
    """Why they are not, with the remedy. Neither a gateway nor another `maker` in the settings hides a known family."""
    first, second = pair
    if shared := sorted(_marks(first) & _marks(second)):
        return (
            f"{first.id} and {second.id} are both from {shared[0]}, and a hypothesis needs two makers, since one "
            "maker's models share their mistakes. Name another model with -m."
        )
    return None


def _marks(model: ModelSpec) -> set[str]:
    names = (model.maker, model.family or "", model.name.rpartition("/")[2])
    return {plain for name in names if (plain := re.sub(r"[\W_]", "", name.casefold()))}
