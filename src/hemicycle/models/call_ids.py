"""Gives each tool call an id of its own. Some servers send none, or start again from `call_0` in each reply."""

import itertools
from collections.abc import Iterable

from hemicycle.core.call import Conversation
from hemicycle.core.text import storable


def unique_ids(given: Iterable[str], conversation: Conversation) -> list[str]:
    taken = {call.id for message in conversation for call in message.tool_calls}
    # Nine letters and digits, the only form that Mistral accepts.
    spare = (name for number in itertools.count(1) if (name := f"call{number:05}") not in taken)
    ids = []
    for name in given:
        ids.append(name if name and name == storable(name) and name not in taken else next(spare))
        taken.add(ids[-1])
    return ids
