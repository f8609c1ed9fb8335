"""A model that is an object of the calling program, and so can be called only in its process."""

from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable

from hemicycle.core.call import Call, Failure, Quirks, Reply
from hemicycle.core.models import ModelSpec


class OwnModel(ABC):
    name: str

    @property
    @abstractmethod
    def _spec(self) -> ModelSpec:
        """Its `name` tells this object from another that has the same id."""

    @abstractmethod
    async def _send(
        self, call: Call, quirks: Quirks, before_sending: Callable[[], Awaitable[None]]
    ) -> Reply | Failure: ...
