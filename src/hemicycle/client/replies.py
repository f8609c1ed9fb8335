"""Reads what a server sent, which may come from a later release than this one."""

from typing import Any, TypeVar, get_args

from pydantic import BaseModel, ValidationError

from hemicycle.core.access import Caller
from hemicycle.core.data import Data
from hemicycle.core.debate import Debate, Notice
from hemicycle.core.errors import ServerError
from hemicycle.core.events import Event
from hemicycle.core.models import Price
from hemicycle.core.text import one_line

M = TypeVar("M", bound=BaseModel)

_EVENTS = {kind.model_fields["type"].default: kind for kind in get_args(Event)}
_STAND_INS = {"phase": "debate", "mode": "parallel", "kind": "tool", "type": "dissensus", "verdict_type": "dissensus"}
_MOST_REPAIRS = 20
_UPGRADE = "Upgrade Hemicycle on this machine."


def read(kind: type[M], data: Any) -> M:
    """Unknown fields are ignored, and an unknown enum value gives way to a known one, which a Debate then tells."""
    replaced: list[str] = []
    for _ in range(_MOST_REPAIRS):
        try:
            value = kind.model_validate(data)
        except ValidationError as error:
            # From the last, so that removing an item of a list does not move those still to be repaired.
            repairs = [_repair(data, problem) for problem in reversed(error.errors())]
            if not any(repairs):
                break
            replaced += filter(None, repairs)
        else:
            return _told(value, replaced)
    raise ServerError(f"This release cannot read the server's reply as {kind.__name__}. {_UPGRADE}")


def read_event(data: dict[str, Any]) -> Event | None:
    """None for a ping, and for an event that this release cannot make sense of."""
    kind = _EVENTS.get(str(data.get("type")))
    try:
        return read(kind, data) if kind else None
    except ServerError:
        return None


def _told(value: M, replaced: list[str]) -> M:
    if not replaced or not isinstance(value, Debate):
        return value
    names = one_line(", ".join(dict.fromkeys(replaced)))
    message = (
        f"The server uses values that this release does not know, so they may be shown wrongly: {names}. {_UPGRADE}"
    )
    return value.model_copy(update={"warnings": [*value.warnings, Notice(code="newer_server", message=message)]})


def _repair(data: Any, problem: Any) -> str | None:
    """Change `data` in place, and say what was unknown. None if the problem is of another kind."""
    if problem["type"] != "literal_error" or not problem["loc"]:
        return None
    *path, name = problem["loc"]
    for step in path:
        # The path also holds the tags of unions, which are no keys.
        if isinstance(data, list) or step in data:
            data = data[step]
    if name == "status":
        data[name] = "interrupted" if data.get("completed_at") or data.get("type") == "debate_end" else "running"
    elif name in _STAND_INS:
        data[name] = _STAND_INS[name]
    else:
        del data[name]
    return f"{name} {problem['input']}"


class ServedIdentity(Caller):
    monthly_budget_usd: float | None = None
    spent_this_month_usd: float = 0.0


class ServedHealth(Data):
    """Without a token, only the first three fields are known."""

    status: str
    service: str = ""
    version: str = ""
    python_version: str | None = None
    tools: list[str] = []
    llm_status: str | None = None
    llm_models_count: int | None = None
    failing_models: dict[str, str] = {}

    @property
    def ok(self) -> bool:
        return self.status in ("ok", "healthy")


class ServedPanel(Data):
    models: list[str]
    judge: list[str] = []


class ServedPanels(Data):
    panels: dict[str, ServedPanel] = {}


class ServedModel(Data):
    id: str
    display_name: str = ""
    provider: str = ""
    name: str = ""
    maker: str = ""
    tier: str = ""
    residency: str = ""
    context_window: int = 0
    price: Price | None = None
    ready: bool = True
    needs: str | None = None
    """The variable to set on the server, or "download"."""
