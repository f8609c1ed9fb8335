"""What an agent is told of the models and of the service's health, in the shapes of AdviceRoom's tools."""

from hemicycle.client.replies import ServedModel
from hemicycle.core.errors import ServerError, StorageError
from hemicycle.server.mcp.desk import Desk
from hemicycle.server.mcp.sizes import Reply

_CATEGORIES = {"llmaas": "snc"}
_NO_MODEL = (
    "No model is ready. Where Hemicycle is installed, the user must set a provider's key, or run "
    "`hemicycle models pull` for the embedded models."
)


def providers(models: list[ServedModel]) -> Reply:
    """Only models that are ready are offered. The others are grouped by what they lack."""
    categories: dict[str, Reply] = {}
    lacking: dict[str, list[str]] = {}
    for model in models:
        if model.ready:
            name = _CATEGORIES.get(model.provider, model.provider)
            category = categories.setdefault(name, {"display_name": model.provider, "models": []})
            category["models"].append(_offered(model))
        else:
            need = "hemicycle models pull" if model.needs == "download" else model.needs
            lacking.setdefault(need or "set-up", []).append(model.id)
    return {
        "status": "ok",
        "default_category": next(iter(categories), None),
        "categories": categories,
        "not_ready": lacking,
        "next": "Give debate_create ids of different makers as `models`, or none." if categories else _NO_MODEL,
    }


def _offered(model: ServedModel) -> Reply:
    named = {"id", "display_name", "provider", "maker", "tier", "residency", "context_window"}
    price = model.price and {"input": round(model.price.input, 4), "output": round(model.price.output, 4)}
    return model.model_dump(include=named) | {"usd_per_million_tokens": price}


async def health(desk: Desk) -> Reply:
    """No provider is called, so it costs nothing."""
    try:
        await desk.debates.list(limit=1)
    except (StorageError, ServerError) as error:
        return {"status": "degraded", "services": {"store": {"status": "error", "message": str(error)}}}
    ready = sum(model.ready for model in await desk.models())
    router = {"status": "ok", "models_count": ready} | ({} if ready else {"status": "error", "message": _NO_MODEL})
    return {"status": "ok" if ready else "degraded", "services": {"store": {"status": "ok"}, "llm_router": router}}
