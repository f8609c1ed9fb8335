"""What a server says of itself."""

from hemicycle.core.access import Caller
from hemicycle.core.data import Data
from hemicycle.core.model_spec import Price


class Identity(Caller):
    monthly_budget_usd: float | None = None
    spent_this_month_usd: float = 0.0


class Health(Data):
    """Without a token, only the first three fields are known."""

    status: str
    service: str = ""
    version: str = ""
    python_version: str | None = None
    tools: list[str] = []
    llm_status: str | None = None
    llm_models_count: int | None = None

    @property
    def ok(self) -> bool:
        return self.status in ("ok", "healthy")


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
