"""Opens a home folder: its settings, its models, and which of them are ready or must be downloaded."""

import os
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from hemicycle.core.data import Data
from hemicycle.core.debate import Download
from hemicycle.core.errors import InputError, MissingModelsError
from hemicycle.core.models import ModelSpec, Price, Residency, Tier
from hemicycle.core.settings import Services, home_folder, load_settings, services_from, settings_path
from hemicycle.models.catalogue import Catalogue
from hemicycle.models.embedded import weights
from hemicycle.models.keys import Keys

AnyPath = str | os.PathLike[str]


@dataclass(frozen=True)
class Home:
    folder: Path
    settings_file: Path
    catalogue: Catalogue

    @property
    def services(self) -> Services:
        return services_of(self.folder)


def services_of(folder: Path) -> Services:
    return services_from(Keys(folder).address)


def open_home(home: AnyPath | None = None, config: AnyPath | None = None) -> Home:
    """Reads the settings, and creates nothing."""
    folder = Path(home).expanduser().absolute() if home else home_folder()
    path = Path(config).expanduser() if config else settings_path(folder)
    settings = load_settings(path, required=bool(config or os.environ.get("HEMICYCLE_CONFIG")))
    return Home(folder, path, Catalogue(settings, Keys(folder)))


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


def missing_downloads(models: Iterable[ModelSpec]) -> list[Download]:
    absent = {model.id: model.name for model in models if model.provider == "local" and not weights.locate(model.name)}
    for model_id, source in absent.items():
        if weights.on_hub(source) is None:
            raise InputError(f"{model_id}: there is no model file at {source}. Give the path of a GGUF file.")
    return [
        Download(model=model_id, size=weights.download_size(source), disk_size=weights.disk_size(source))
        for model_id, source in absent.items()
    ]


def require_downloads(models: Iterable[ModelSpec]) -> None:
    if ids := tuple(download.model for download in missing_downloads(models)):
        raise MissingModelsError(
            f"Not downloaded yet: {', '.join(ids)}. Run `hemicycle models pull {' '.join(ids)}`.", ids
        )


def download_notice(downloads: list[Download]) -> str:
    """What is about to be fetched, and its size."""
    names = " and ".join(download.model for download in downloads)
    if not all(download.size and download.disk_size for download in downloads):
        return f"{names} must be downloaded once, into {weights.cache_folder()}; the size is not known in advance."
    size = weights.in_words(sum(download.size or 0 for download in downloads))
    kept = weights.in_words(sum(download.disk_size or 0 for download in downloads))
    amount = f"about {kept}, or up to {size} if they must be converted here"
    return f"{names} must be downloaded once, into {weights.cache_folder()}: {amount}."
