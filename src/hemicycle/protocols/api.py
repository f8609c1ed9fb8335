"""What a package needs in order to add a protocol. docs/guides/write-a-protocol.md explains it.

It is provisional: a later release may change it, and will say so in the changelog.
"""

from collections.abc import Iterator
from typing import Any

from hemicycle.core.blocks import Finding, Findings, Heading, Items, Lines, Markdown, Roster, Section, Table
from hemicycle.core.call import Flag, Group, ListOf, OneOf, Percent, Prose, Score, Words
from hemicycle.core.data import Data
from hemicycle.core.details import CustomDetails
from hemicycle.core.errors import InputError, Option
from hemicycle.core.events import DetailsChanged, PhaseStart, VerdictReached
from hemicycle.core.locale import Locale
from hemicycle.core.plan import Plan, Seat
from hemicycle.floor.floor import Floor
from hemicycle.floor.speech import Speech
from hemicycle.protocols.base import Decision, Display, Protocol
from hemicycle.protocols.debate.run import conclude, planned_rounds, planned_speeches
from hemicycle.protocols.shared.briefing import Briefing
from hemicycle.protocols.shared.estimate import Extent, Setting, keep_back
from hemicycle.protocols.shared.notes import read_attachments
from hemicycle.protocols.shared.rounds import Panel
from hemicycle.protocols.shared.task import Task, Variant, hear
from hemicycle.protocols.shared.transcript import Transcript

__all__ = [
    "Briefing",
    "CustomDetails",
    "Data",
    "Decision",
    "DetailsChanged",
    "Display",
    "Extent",
    "Finding",
    "Findings",
    "Flag",
    "Floor",
    "Group",
    "Heading",
    "InputError",
    "Items",
    "Lines",
    "ListOf",
    "Locale",
    "Markdown",
    "OneOf",
    "Option",
    "Panel",
    "Percent",
    "PhaseStart",
    "Plan",
    "Prose",
    "Protocol",
    "Roster",
    "Score",
    "Seat",
    "Section",
    "Setting",
    "Speech",
    "Table",
    "Task",
    "Variant",
    "VerdictReached",
    "Words",
    "conclude",
    "hear",
    "open_panel",
    "planned_opening",
    "planned_verdict",
]


async def open_panel(floor: Floor, protocol: Protocol) -> Panel:
    """Read the attachments, keep money back for the verdict, and have every seat answer on its own."""
    keep_back(floor, protocol.speeches)
    panel = Panel(floor, await read_attachments(floor, protocol.audience(floor.plan)))
    keep_back(floor, protocol.speeches, panel.transcript.briefing)
    await panel.hold(0)
    await floor.settle()
    return panel


def planned_opening(setting: Setting, extent: Extent) -> Iterator[Speech[Any]]:
    """The speeches of `open_panel`."""
    return planned_rounds(setting.plan, Transcript(briefing=setting.briefing), 0, extent)


def planned_verdict(setting: Setting, extent: Extent) -> Iterator[Speech[Any]]:
    """The speeches of `conclude`."""
    return (speech for speech in planned_speeches(setting, extent) if speech.closing)
