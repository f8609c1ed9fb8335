"""What a debate would take, worked out before any call."""

from hemicycle.core.data import Data
from hemicycle.core.debate import Notice, Participant, Usage
from hemicycle.core.model_spec import Residency
from hemicycle.core.request import Mode, Protocol
from hemicycle.core.source import Source


class Download(Data):
    """An embedded model that is not on this machine yet."""

    model: str
    size: int | None = None
    """Bytes to download at worst, if known."""
    disk_size: int | None = None
    """Bytes that stay on disk, if known."""


class Recipient(Data):
    """A model that may be sent the question and the attachments."""

    id: str
    display_name: str
    provider: str
    residency: Residency


class Estimate(Data):
    protocol: Protocol = "debate"
    mode: Mode
    max_rounds: int
    participants: list[Participant]
    judge: str
    """The model that writes the verdict: the judge, the chair or the writer. Empty for a poll that has none."""
    recipients: list[Recipient] = []
    """Every model that may be called: the seats or roles, the judges, the reviewers and all their stand-ins."""
    sources: list[Source] = []
    tools: list[str] = []
    """The tools that may be used. An MCP server goes by its own name."""
    expected: Usage
    """Replies of usual length, two rounds at most, and no retry."""
    worst: Usage
    """Every round, every reply at its limit, and every reply asked for twice. A budget lowers its cost."""
    minimum_budget_usd: float | None = None
    """The smallest budget that is accepted; None when a price is unknown."""
    suggested_budget_usd: float | None = None
    """A budget under which a usual debate runs its course; None when a price is unknown."""
    spending_limit_usd: float | None = None
    """Where spending stops for want of a budget; None when there is a budget."""
    over_limit: bool = False
    """The expected cost is over that limit, so the debate is refused unless it is given a budget."""
    downloads: list[Download] = []
    warnings: list[Notice] = []
