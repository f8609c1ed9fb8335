"""The state of each model on this machine, and one tiny call to prove it."""

import time

from hemicycle.core.call import Call, Failure, Message, Reply
from hemicycle.core.data import Data
from hemicycle.core.model_spec import ModelSpec, Price, Residency, Tier
from hemicycle.core.shape import Group, OneOf
from hemicycle.models.catalogue import Catalogue
from hemicycle.models.embedded import weights
from hemicycle.models.gateway import Gateway

_PROBE = Call(
    (Message("user", 'Reply with this JSON object: {"answer": "ok"}'),), Group({"answer": OneOf(("ok",))}), 64
)
_MAX_ADJUSTMENTS = 4


class ModelState(Data):
    id: str
    display_name: str
    provider: str
    name: str
    maker: str
    tier: Tier
    residency: Residency
    context_window: int
    price: Price | None
    ready: bool
    needs: str | None
    """The variable to set, or "download"."""


def state_of(catalogue: Catalogue, model: ModelSpec) -> ModelState:
    needs = catalogue.keys.variable_for(model) if catalogue.keys.problem(model) else None
    if model.provider == "local" and not weights.locate(model.name):
        needs = "download"
    return ModelState.model_validate({**model.model_dump(), "ready": needs is None, "needs": needs})


async def probe(gateway: Gateway, model: ModelSpec) -> tuple[bool, str]:
    """Whether the model answers, and what happened. A reply that reasoning cuts short still proves key and name."""

    async def nothing() -> None:
        """A probe belongs to no debate, so it has no journal to write to."""

    await gateway.prepare(model)
    began = time.monotonic()
    result = await gateway.send(model, _PROBE, nothing)
    for _ in range(_MAX_ADJUSTMENTS):
        if isinstance(result, Failure) and result.quirks:
            gateway.learn(model, result.quirks)
            result = await gateway.send(model, _PROBE, nothing)
    if isinstance(result, Reply):
        return True, f"answered in {time.monotonic() - began:.1f} s"
    return False, result.message.removeprefix(f"{model.id}: ")
