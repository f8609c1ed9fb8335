"""Read-only links: who may make one, and what its reader is given."""

import re
import secrets
from collections.abc import Callable, Mapping, Sequence
from datetime import timedelta
from functools import partial

from hemicycle.core.access import (
    HASH_PREFIX_CHARACTERS,
    LINKS_PATH,
    Caller,
    Link,
    LinkRequest,
    NewLink,
    hash_prefix_of,
)
from hemicycle.core.concurrency import in_background
from hemicycle.core.data import now
from hemicycle.core.debate import Debate, Notice
from hemicycle.core.errors import ForbiddenError, NotFoundError, StateError
from hemicycle.core.events import CallMade, StoredEvent, TurnEnd
from hemicycle.core.fold import fold
from hemicycle.core.locale import say
from hemicycle.core.text import one_line, with_texts
from hemicycle.engine.service import Service
from hemicycle.store import links
from hemicycle.store.tokens import digest

_SECRET_BYTES = 24
_FULL_ADDRESS = re.compile(r"[/~\\].|\w+:[/\\]")


class Links:
    def __init__(self, service: Service) -> None:
        self._service, self._store = service, service.resources.store
        self._settings = service.resources.catalogue.settings

    @property
    def are_on(self) -> bool:
        return self._settings.server.links and not self._settings.defaults.private

    async def create(self, caller: Caller, debate_id: str, request: LinkRequest) -> NewLink:
        caller.require("write")
        debate, instead = await self._service.get(caller, debate_id), "Export the report, and send that file."
        if debate.private or self._settings.defaults.private:
            raise ForbiddenError(f"A private debate cannot have a link, because anyone could forward it. {instead}")
        if not self.are_on:
            raise ForbiddenError(f"Links are turned off by `links` under [server] in the settings. {instead}")
        if debate.verdict is None:
            raise StateError(f"Debate {debate.id[:8]} has no verdict to share. Make the link once it has one.")
        # Hexadecimal, which no mail program cuts and no firewall takes for an attack.
        secret = secrets.token_hex(_SECRET_BYTES)
        link = Link(
            id=digest(secret)[:HASH_PREFIX_CHARACTERS],
            debate_id=debate.id,
            question=one_line(debate.question, 200),
            created_by=caller.client_name,
            created_at=now(),
            expires_at=now() + timedelta(days=request.expires_in_days) if request.expires_in_days else None,
            transcript=request.transcript,
        )
        await self._store.database.write(lambda connection: links.add(connection, link, digest(secret)), debate.id)
        return NewLink(**dict(link), path=LINKS_PATH + secret)

    async def listed(self, caller: Caller, debate_id: str | None) -> list[Link]:
        wanted = debate_id and (await self._service.standing(caller, debate_id)).summary.id
        return await self._store.database.read(lambda connection: links.listed(connection, caller.sees_only, wanted))

    async def revoke(self, caller: Caller, link_id: str) -> None:
        caller.require("write")
        prefix = hash_prefix_of(link_id, "link")
        await self._store.database.write(lambda connection: links.remove(connection, caller.sees_only, prefix))

    async def opened(self, secret: str) -> tuple[Link, Debate]:
        """The debate, less all that is another debate's or its owner's alone."""
        link = await self._store.database.read(lambda connection: links.find(connection, digest(secret)))
        if not (link and self.are_on):
            raise NotFoundError("This link does not work.")
        return link, await in_background(partial(_for_a_stranger, await self._store.events(link.debate_id)))


def _for_a_stranger(events: Sequence[StoredEvent]) -> Debate:
    """Notes retell a whole attachment. Its address may be a path on its owner's machine, or carry a key.

    A provider's error may name the operator's account.
    """
    debate = fold(events)
    own = {source.address: source.title for source in debate.sources if source.kind in ("attachment", "repository")}
    changes = {
        "earlier": [],
        "warnings": [_told(notice, own, debate.language) for notice in debate.warnings if notice.code != "rejudged"],
        "sources": [
            source.model_copy(update={"notes": [], "address": "" if source.address in own else source.address})
            for source in debate.sources
        ],
    }
    errors = {event.error for event in events if isinstance(event, CallMade | TurnEnd) and event.error}
    hidden = {error.partition(": ")[2] or error: say("shared_failure", debate.language) for error in errors}
    hidden |= {address: title for address, title in own.items() if _FULL_ADDRESS.match(address)}
    shown = debate.model_copy(update=changes)
    return Debate.model_validate(with_texts(shown.model_dump(mode="json"), _replacer(hidden))) if hidden else shown


def _told(notice: Notice, titles: Mapping[str, str], language: str | None) -> Notice:
    """Some warnings list files that are no source."""
    if notice.code in ("files_skipped", "secrets_masked"):
        return Notice(code=notice.code, message=say(f"shared_{notice.code}", language))
    paths = {address: title for address, title in titles.items() if re.search(r"[/\\]", address)}
    return Notice(code=notice.code, message=_replacer(paths)(notice.message) if paths else notice.message)


def _replacer(texts: Mapping[str, str]) -> Callable[[str], str]:
    pattern = re.compile("|".join(map(re.escape, sorted(texts, key=len, reverse=True))))
    return partial(pattern.sub, lambda found: texts[found[0]])
