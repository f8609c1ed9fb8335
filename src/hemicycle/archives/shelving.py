"""Puts a debate from an archive into the store, under an id that tells nothing of other owners' debates."""

import asyncio
import json
import re
import uuid
from contextlib import suppress

from hemicycle.archives.retelling import UNFINISHED, retell
from hemicycle.archives.soundness import sound
from hemicycle.core.debate import Debate
from hemicycle.core.errors import NotFoundError, StateError
from hemicycle.core.fold import fold
from hemicycle.store.debates import Store
from hemicycle.store.records import Batch

IMPORTED = "imported"
ALREADY_STORED = "already_stored"
_IMPORTED_IDS = uuid.UUID("3e0b9c52-81d6-4f7a-b4c9-6a2d17f05e83")
_UUID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")


def is_imported(debate: Debate) -> bool:
    return IMPORTED in debate.metadata


def as_stored(debate: Debate) -> Debate:
    """What `get` will give once it is imported, but for its id and its owner."""
    start, rest = retell(_marked(sound(debate)))
    return fold([start, *rest])


async def shelve(store: Store, given: Debate, owner: str | None, only: str | None) -> Debate:
    """`only` is the one owner whose debates the importer sees, if it does not see all."""
    debate = _marked(await asyncio.to_thread(sound, given))
    debate_id, held = await _place(store, debate.id, owner, only)
    if not held:
        parent_id = debate.parent_id and (await _place(store, debate.parent_id, owner, only))[0]
        placed = debate.model_copy(update={"id": debate_id, "owner": owner, "parent_id": parent_id})
        start, rest = await asyncio.to_thread(retell, placed)
        # The same import, sent twice at once, may have got there first.
        with suppress(StateError):
            await store.create(start, Batch(events={f"imported/{at}": event for at, event in enumerate(rest)}))
            return fold([start, *rest])
    stored = fold(await store.events(await store.resolve(debate_id, only)))
    return stored.model_copy(update={"metadata": {**stored.metadata, ALREADY_STORED: True}})


def _marked(debate: Debate) -> Debate:
    earlier = debate.metadata.get(IMPORTED)
    mark = {"from": "hemicycle", "id": debate.id} | ({"status": debate.status} if debate.status in UNFINISHED else {})
    kept = {name: value for name, value in debate.metadata.items() if name != ALREADY_STORED}
    return debate.model_copy(
        update={"metadata": kept | {IMPORTED: mark | (earlier if isinstance(earlier, dict) else {})}}
    )


async def _place(store: Store, stated: str, owner: str | None, only: str | None) -> tuple[str, bool]:
    """The id under which this importer has the debate or would have it, and whether it is there.

    An owner who sees only their own debates always gets a new id. If they got one only when theirs was taken, that
    would tell them that someone else holds it.
    """
    candidate, may_take = stated.lower(), only is None
    while True:
        if _UUID.fullmatch(candidate):
            try:
                holder = (await store.standing(candidate)).summary.owner
            except NotFoundError:
                if may_take:
                    return candidate, False
            else:
                if only in (None, holder):
                    return candidate, True
        candidate, may_take = str(uuid.uuid5(_IMPORTED_IDS, json.dumps([owner, candidate]))), True
