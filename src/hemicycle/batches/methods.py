"""The methods by which a Chamber and a Client run batches."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Unpack

from hemicycle.batches.result import BatchEstimate, BatchProgress, BatchResult
from hemicycle.engine.options import Options

if TYPE_CHECKING:
    from hemicycle.batches.preparing import Batch, Holder


class RunsBatches(ABC):
    @abstractmethod
    def _rows(self) -> "Holder": ...

    async def batch(
        self,
        rows: Any,
        question: str,
        *,
        limit: int | None = None,
        concurrency: int | None = None,
        on_progress: Callable[[BatchProgress], None] | None = None,
        **options: Unpack[Options],
    ) -> BatchResult:
        """Ask `question` about each row, with {name} standing for a cell. `hemicycle.batch` says more."""
        from hemicycle.batches.running import Run

        return await Run(await prepared(self, rows, question, limit, options)).to_its_end(concurrency, on_progress)

    async def estimate_batch(
        self, rows: Any, question: str, *, limit: int | None = None, **options: Unpack[Options]
    ) -> BatchEstimate:
        """What `batch` would still have to pay for. Nothing is sent to a model."""
        return (await prepared(self, rows, question, limit, options)).estimate


async def prepared(owner: RunsBatches, rows: Any, question: str, limit: int | None, options: Options) -> "Batch":
    from hemicycle.batches.preparing import Batch

    return await Batch.prepare(owner._rows(), rows, question, limit, options)
