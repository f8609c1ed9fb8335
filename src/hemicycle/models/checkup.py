"""The state of each model on this machine."""

from hemicycle.core.data import Data
from hemicycle.core.model_spec import ModelSpec, Price, Residency, Tier
from hemicycle.models.catalogue import Catalogue
from hemicycle.models.embedded import weights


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
    """The variable to set, the program or extra to install, or "download"."""


def state_of(catalogue: Catalogue, model: ModelSpec) -> ModelState:
    needs = lack.name if (lack := catalogue.lacks(model)) else None
    if model.provider == "local" and not weights.locate(model.name):
        needs = "download"
    return ModelState.model_validate({**model.model_dump(), "ready": needs is None, "needs": needs})
