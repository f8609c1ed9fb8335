"""Which embedded models are missing from this machine."""

from collections.abc import Iterable

from hemicycle.core.errors import InputError, MissingModelsError
from hemicycle.core.estimate import Download
from hemicycle.core.model_spec import ModelSpec
from hemicycle.models.embedded import weights


def missing(models: Iterable[ModelSpec]) -> list[Download]:
    absent = {model.id: model.name for model in models if model.provider == "local" and not weights.locate(model.name)}
    for model_id, source in absent.items():
        if weights.on_hub(source) is None:
            raise InputError(f"{model_id}: there is no model file at {source}. Give the path of a GGUF file.")
    return [
        Download(model=model_id, size=weights.download_size(source), disk_size=weights.disk_size(source))
        for model_id, source in absent.items()
    ]


def require(models: Iterable[ModelSpec]) -> None:
    if ids := tuple(download.model for download in missing(models)):
        raise MissingModelsError(
            f"Not downloaded yet: {', '.join(ids)}. Run `hemicycle models pull {' '.join(ids)}`.", ids
        )


def announcement(downloads: list[Download]) -> str:
    """What is about to be fetched, and its size."""
    names = " and ".join(download.model for download in downloads)
    if not all(download.size and download.disk_size for download in downloads):
        return f"{names} must be downloaded once, into {weights.cache_folder()}; the size is not known in advance."
    size = weights.in_words(sum(download.size or 0 for download in downloads))
    kept = weights.in_words(sum(download.disk_size or 0 for download in downloads))
    amount = f"about {kept}, or up to {size} if no ready build can be had"
    return f"{names} must be downloaded once, into {weights.cache_folder()}: {amount}."
