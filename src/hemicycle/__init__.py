"""Put a question to several language models, let them argue, and get a verdict that shows its dissent.

Only the names in `__all__` are public. They are imported on first use, so that importing the package costs nothing.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from hemicycle.batches.result import BatchEstimate, BatchProgress, BatchResult
    from hemicycle.blocking import ask, batch
    from hemicycle.chamber import Chamber
    from hemicycle.client.client import Client
    from hemicycle.core.debate import Debate, DebateList, Estimate, PendingQuestion
    from hemicycle.core.errors import (
        AccessError,
        DebateFailedError,
        HemicycleError,
        InputError,
        LimitError,
        LocalModelError,
        NotFoundError,
        OverLimitError,
        SearchClosedError,
        ServerError,
        SettingsError,
        StateError,
        StorageError,
    )
    from hemicycle.core.events import Event
    from hemicycle.core.source import Attachment
    from hemicycle.core.verdict import Verdict
    from hemicycle.engine.options import Options
    from hemicycle.models.custom import CustomModel
    from hemicycle.models.scripted import ScriptedModel
    from hemicycle.reports.exports import to_github, to_sarif
    from hemicycle.reports.html import to_html
    from hemicycle.reports.markdown import to_markdown
    from hemicycle.reports.word import to_docx

__version__ = "0.1.0"
__all__ = [
    "AccessError",
    "Attachment",
    "BatchEstimate",
    "BatchProgress",
    "BatchResult",
    "Chamber",
    "Client",
    "CustomModel",
    "Debate",
    "DebateFailedError",
    "DebateList",
    "Estimate",
    "Event",
    "HemicycleError",
    "InputError",
    "LimitError",
    "LocalModelError",
    "NotFoundError",
    "Options",
    "OverLimitError",
    "PendingQuestion",
    "ScriptedModel",
    "SearchClosedError",
    "ServerError",
    "SettingsError",
    "StateError",
    "StorageError",
    "Verdict",
    "__version__",
    "ask",
    "batch",
    "to_docx",
    "to_github",
    "to_html",
    "to_markdown",
    "to_sarif",
]

_MODULES = {
    "ask": "blocking",
    "batch": "blocking",
    "BatchEstimate": "batches.result",
    "BatchProgress": "batches.result",
    "BatchResult": "batches.result",
    "Attachment": "core.source",
    "Chamber": "chamber",
    "Client": "client.client",
    "Debate": "core.debate",
    "DebateList": "core.debate",
    "PendingQuestion": "core.debate",
    "Estimate": "core.debate",
    "Event": "core.events",
    "Verdict": "core.verdict",
    "Options": "engine.options",
    "CustomModel": "models.custom",
    "ScriptedModel": "models.scripted",
    "to_github": "reports.exports",
    "to_sarif": "reports.exports",
    "to_docx": "reports.word",
    "to_html": "reports.html",
    "to_markdown": "reports.markdown",
} | {name: "core.errors" for name in __all__ if name.endswith("Error")}

# Hidden from type checkers, which would otherwise accept any misspelt name.
if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name not in _MODULES:
            raise AttributeError(f"module 'hemicycle' has no attribute {name!r}")
        return getattr(import_module(f"hemicycle.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return list(__all__)
