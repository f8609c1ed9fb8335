"""An attachment that is given by its content."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class Attachment:
    """A file that is already in memory. The extension of `name` says how to read bytes; a string is taken as it is.

    hemicycle.ask("What are the risks?", file=Attachment("contract.pdf", data))
    """

    name: str
    content: bytes | str = field(repr=False)
