"""A debate's outcome as one chat message."""

from dataclasses import replace

from hemicycle.core.debate import Debate
from hemicycle.reports.markdown import outcome_blocks, section_blocks
from hemicycle.reports.markdown_evidence import evidence
from hemicycle.reports.outline import outline
from hemicycle.reports.quotes import verdict_quotes
from hemicycle.reports.sources import bibliography
from hemicycle.reports.voice import Voice

_LAST = ("warnings", "trust", "cost")
_MOST_PAGE_RANGES = 8


def reply_of(debate: Debate) -> str:
    """The exported report's own blocks, without the question or the transcript, and with the answer's case first."""
    voice, told, quotes = Voice.of(debate), outline(debate), verdict_quotes(debate)
    blocks = [
        *outcome_blocks(replace(told, facts=[]), voice),
        *(block for fact in told.facts if fact.key not in _LAST for block in section_blocks(fact, voice)),
        *evidence(quotes, bibliography(debate, told.texts(), quotes, _MOST_PAGE_RANGES), voice),
        *(block for key in _LAST for fact in told.facts if fact.key == key for block in section_blocks(fact, voice)),
        f"{voice.say('debate')} `{debate.id}`",
    ]
    return "\n\n".join(filter(None, blocks)) + "\n"
