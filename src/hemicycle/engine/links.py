"""Read-only links: who may make one, and what its reader is given."""

import re
import secrets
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
from hemicycle.core.debate import Debate
from hemicycle.core.errors import ForbiddenError, NotFoundError, StateError
from hemicycle.core.fold import fold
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
            raise ForbiddenError(f"A private debate cannot have a link, which anyone could pass on. {instead}")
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
        return link, await in_background(partial(_for_a_stranger, fold(await self._store.events(link.debate_id))))


def _for_a_stranger(debate: Debate) -> Debate:
    """Notes retell a whole attachment. Its address may be a path on its owner's machine, or carry a key."""
    own = {source.address: source.title for source in debate.sources if source.kind in ("attachment", "repository")}
    changes = {
        "earlier": [],
        "warnings": [notice for notice in debate.warnings if notice.code != "rejudged"],
        "sources": [
            source.model_copy(update={"notes": [], "address": "" if source.address in own else source.address})
            for source in debate.sources
        ],
    }
    shown = debate.model_copy(update=changes)
    # Warnings and findings name attachments by their addresses too.
    if paths := sorted((address for address in own if _FULL_ADDRESS.match(address)), key=len, reverse=True):
        titled = partial(re.compile("|".join(map(re.escape, paths))).sub, lambda found: own[found[0]])
        return Debate.model_validate(with_texts(shown.model_dump(mode="json"), titled))
    return shown
