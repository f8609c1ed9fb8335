"""The Chamber's methods, on a server."""

import asyncio
import builtins
import re
import uuid
from collections.abc import AsyncGenerator, Sequence
from contextlib import aclosing, suppress
from typing import TYPE_CHECKING, Any, Self, Unpack

from hemicycle.batches.methods import RunsBatches
from hemicycle.client.address import server_url, token_for
from hemicycle.client.connection import Connection, follow, watching_advice
from hemicycle.client.replies import (
    ServedHealth,
    ServedIdentity,
    ServedModel,
    ServedPanel,
    ServedPanels,
    read,
    read_event,
)
from hemicycle.core import limits
from hemicycle.core.access import (
    LINK_DAYS,
    BudgetRequest,
    Link,
    LinkRequest,
    NewLink,
    NewToken,
    Owner,
    Permission,
    Token,
    TokenRequest,
    hash_prefix_of,
)
from hemicycle.core.batches import DeletedRows, batch_named
from hemicycle.core.debate import Debate, DebateList, Estimate, Status
from hemicycle.core.errors import Action, InputError, NotFoundError, ServerError
from hemicycle.core.events import Event
from hemicycle.core.oversight import CostLine, Spending, month_named
from hemicycle.core.request import NewLimits, ProtocolName, check_length
from hemicycle.core.text import one_line, storable
from hemicycle.engine.options import Judges, Options, read_options, with_local_material, with_schema_read
from hemicycle.engine.output_types import OutputTypes
from hemicycle.protocols.registry import declared_options

if TYPE_CHECKING:
    from hemicycle.client.rows import ServedRows

_DEBATES = "/api/v1/debates"
_TOKENS = "/admin/api/tokens"
_OWNERS = "/admin/api/owners"
_SPENDING = "/admin/api/spending"
_LINKS = "/api/v1/links"
_UNDER_WAY = ("created", "running")
_MAY_HAVE_STARTED = ("The debate may have started: look for it with ", Action("list"), " before you ask again.")


class Client(RunsBatches):
    """Creates and follows debates on a server, with the methods and the errors of `Chamber`.

    Debates run on the server, so they go on after `async with` is left.

        async with Client("https://debates.example.org", token) as client:
            debate = await client.create("Is Pluto a planet?")
            debate = await client.wait(debate.id)
    """

    def __init__(self, url: str | None = None, token: str | None = None) -> None:
        """`url` and `token` replace HEMICYCLE_URL and HEMICYCLE_TOKEN."""
        self.url = server_url(url)
        self._connection = Connection(self.url, token_for(self.url, token))
        self._types = OutputTypes()

    def __repr__(self) -> str:
        return f"Client({self.url!r})"

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self.close()

    async def close(self) -> None:
        await self._connection.close()

    async def estimate(self, question: str, **options: Unpack[Options]) -> Estimate:
        """The calls, tokens and price that `create` would take. Attachments are sent to the server, and not stored."""
        body = await self._body(question, options)
        return read(Estimate, await self._connection.consult(f"{_DEBATES}/estimate", body))

    async def create(self, question: str, **options: Unpack[Options]) -> Debate:
        """Start a debate and return at once. However often the request must be sent, one debate is paid for."""
        body = await self._body(question, options)
        reply = await self._connection.insist(
            "POST", _DEBATES, _MAY_HAVE_STARTED, body=body, query={"tokens": 1}, key=str(uuid.uuid4())
        )
        if not isinstance(debate_id := reply.get("debate_id"), str):
            raise ServerError(f"The server at {self.url} returned no debate id. Check HEMICYCLE_URL.")
        return self._types.remember(await self._get_in_the_end(debate_id), options.get("output_type"))

    async def import_debate(self, debate: Debate) -> Debate:
        """Store a debate that was held elsewhere."""
        return await self._change(f"{_DEBATES}/import", debate.model_dump(mode="json"))

    async def watch(self, debate_id: str, *, after: int = 0, tokens: bool = False) -> AsyncGenerator[Event, None]:
        """Every event with a `seq` over `after`, through pauses and up to the end. `tokens` adds text as it is written.

        A broken or silent stream is taken up where it stopped. Raises ServerError after two minutes without the server.
        """
        async with aclosing(follow(self._connection, _prefix(debate_id), after=after, tokens=tokens)) as lines:
            async for line in lines:
                if event := read_event(line):
                    yield event

    async def wait(self, debate_id: str, *, timeout: float | None = None) -> Debate:  # noqa: ASYNC109
        """The debate once it has ended or paused; or as it stands after `timeout` seconds, while it goes on."""
        with suppress(TimeoutError):
            async with asyncio.timeout(timeout):
                return self._types.applied(await self._once_stopped(debate_id))
        return await self.get(debate_id)

    async def answer(self, debate_id: str, answer: str | None) -> Debate:
        """Answer a paused debate's questions, and start it again. None lets it go on without an answer."""
        if answer is not None:
            answer = storable(answer).strip()
            check_length("The answer", answer, limits.ANSWER_CHARACTERS)
        return await self._change(f"{_path(debate_id)}/answer", {"answer": answer})

    async def resume(self, debate_id: str, *, budget: float | None = None, deadline: float | None = None) -> Debate:
        """Go on with a debate that failed or was stopped. No stored reply is paid for again."""
        return await self._change(f"{_path(debate_id)}/resume", NewLimits.checked(budget, deadline).model_dump())

    async def rejudge(self, debate_id: str, judge: Judges, *, budget: float | None = None) -> Debate:
        """Start a new debate in which another judge reads this one's transcript. Only that judge is paid."""
        named = await self._body("?", {"judge": judge, "budget": budget})
        body = {"judge": named.get("judge", []), "budget": budget}
        return self._types.inherit(await self._change(f"{_path(debate_id)}/rejudge", body))

    async def cancel(self, debate_id: str) -> Debate:
        """Stop a running or paused debate. What was paid for is kept."""
        return await self._change(f"{_path(debate_id)}/cancel")

    async def get(self, debate_id: str) -> Debate:
        return self._types.applied(read(Debate, await self._connection.get(_path(debate_id))))

    async def list(
        self,
        *,
        limit: int = 20,
        status: Status | None = None,
        protocol: ProtocolName | None = None,
        q: str | None = None,
        cursor: str | None = None,
        batch: str | None = None,
        parent: str | None = None,
        owner: str | None = None,
    ) -> DebateList:
        """Newest first. `q` is words of the question or the verdict; `cursor` is the page before's `next_cursor`.

        Rows of batches are left out, unless `batch` is a batch's id or "all". `parent` gives a debate's follow-ups.
        """
        check_length("The search", q or "", 500)
        texts = {
            "status": status,
            "protocol": protocol,
            "q": q or None,
            "cursor": cursor or None,
            "batch": batch or None,
            "owner": owner or None,
            "parent": _prefix(parent) if parent else None,
        }
        query = {name: storable(text) for name, text in texts.items() if text is not None}
        return read(DebateList, await self._connection.get("/admin/api/debates", limit=limit, **query))

    async def delete(self, debate_id: str) -> None:
        """Stop a debate, and remove all that is stored of it."""
        await self._connection.change("DELETE", _path(debate_id))

    async def delete_batch(self, batch_id: str) -> int:
        """Remove the debates of a batch's rows, or with "all" those of every batch. Returns how many."""
        return read(
            DeletedRows, await self._connection.change("DELETE", f"/api/v1/batches/{batch_named(batch_id)}")
        ).deleted

    async def create_link(
        self, debate_id: str, *, expires_in_days: int = LINK_DAYS, transcript: bool = False
    ) -> NewLink:
        """A read-only link, at `url` + its `path`, for anyone who has it. An `expires_in_days` of 0 is never."""
        request = LinkRequest.checked(expires_in_days=expires_in_days, transcript=transcript)
        return read(NewLink, await self._connection.change("POST", f"{_path(debate_id)}/links", request.model_dump()))

    async def list_links(self, debate_id: str | None = None) -> builtins.list[Link]:
        """Those that still work, newest first: of one debate, or of all."""
        reply = await self._connection.get(f"{_path(debate_id)}/links" if debate_id else _LINKS)
        return [read(Link, link) for link in _items(reply, "links")]

    async def revoke_link(self, link_id: str) -> None:
        await self._connection.change("DELETE", f"{_LINKS}/{hash_prefix_of(link_id, 'link')}")

    async def list_owners(self) -> builtins.list[Owner]:
        """For admins."""
        return [read(Owner, owner) for owner in _items(await self._connection.get(_OWNERS), "owners")]

    async def set_budget(self, name: str, monthly_budget_usd: float | None) -> Owner:
        """For admins. None removes the owner's monthly budget."""
        request = BudgetRequest.checked(name=name, monthly_budget_usd=monthly_budget_usd)
        return read(Owner, await self._connection.change("POST", f"{_OWNERS}/budget", request.model_dump()))

    async def spending(self, month: str | None = None) -> Spending:
        """In all, and by owner, model and day. `month` is as in "2027-01", and by default this one."""
        return read(Spending, await self._connection.get(_SPENDING, month=month_named(month)))

    async def cost_lines(self, month: str | None = None) -> builtins.list[CostLine]:
        """The same spending, as one line for each day, owner and model."""
        reply = await self._connection.get(f"{_SPENDING}/lines", month=month_named(month))
        return [read(CostLine, line) for line in _items(reply, "lines")]

    async def whoami(self) -> ServedIdentity:
        """The token's owner, permissions, monthly budget and spending."""
        return read(ServedIdentity, await self._connection.get("/admin/api/whoami"))

    async def health(self) -> ServedHealth:
        """The server's state and version. With a token, also its tools and how many models it has."""
        said = await self._connection.get("/health")
        if not {"status", "version", "service"} <= said.keys():
            raise ServerError(f"The service at {self.url} is not a Hemicycle server. Check HEMICYCLE_URL.")
        if self._connection.has_token:
            said |= await self._connection.get("/admin/api/health")
        return read(ServedHealth, said)

    async def models(self) -> builtins.list[ServedModel]:
        """The server's catalogue: the only models that its callers may name."""
        return [read(ServedModel, model) for model in _items(await self._connection.get("/admin/api/models"), "models")]

    async def panels(self) -> dict[str, ServedPanel]:
        """The panels that the server's settings name, for `panel=`."""
        return read(ServedPanels, await self._connection.get("/admin/api/models")).panels

    async def create_token(
        self,
        client_name: str,
        *,
        permissions: Sequence[Permission] = ("read", "write"),
        email: str | None = None,
        expires_in_days: int = 90,
        monthly_budget_usd: float | None = None,
    ) -> NewToken:
        """For admins. `raw_token` is given this once. An `expires_in_days` of 0 is never."""
        request = TokenRequest.checked(
            client_name=client_name,
            permissions=permissions,
            email=email,
            expires_in_days=expires_in_days,
            monthly_budget_usd=monthly_budget_usd,
        )
        return read(NewToken, await self._connection.change("POST", _TOKENS, request.model_dump(exclude_none=True)))

    async def list_tokens(self) -> builtins.list[Token]:
        """For admins."""
        return [read(Token, token) for token in _items(await self._connection.get(_TOKENS), "tokens")]

    async def revoke_token(self, hash_prefix: str, *, force: bool = False) -> None:
        """For admins. It takes 8 characters or more of the token's hash. The last admin token needs `force`."""
        path = f"{_TOKENS}/{hash_prefix_of(hash_prefix, 'token')}"
        await self._connection.change("DELETE", path, force=force)

    def _rows(self) -> "ServedRows":
        from hemicycle.client.rows import ServedRows

        return ServedRows(self._connection, self._body)

    async def _body(self, question: str, options: Options) -> dict[str, Any]:
        request, scripted, files = read_options(question, with_schema_read(options))
        if scripted:
            raise InputError(
                f"The model {one_line(scripted[0].name, 80)} exists only in this program, and a server cannot call "
                "it. Use Chamber, or name the server's models."
            )
        if options.get("tools"):
            raise InputError("`tools` are functions of this process, and a server cannot call them. Use Chamber.")
        request, files = await with_local_material(request, files)
        local = {name for name, option in declared_options().items() if option.local}
        body = request.model_dump(mode="json", exclude_defaults=True, exclude={*local, "no_questions"})
        body["ask_user"] = not request.no_questions
        if not files:
            return body
        from hemicycle.client.uploads import prepare

        private = request.private or (request.follow_up is not None and (await self.get(request.follow_up)).private)
        return {**body, "attachments": await prepare(files, request, private=private)}

    async def _once_stopped(self, debate_id: str) -> Debate:
        debate = await self._get_in_the_end(debate_id)
        if debate.status not in _UNDER_WAY:
            return debate
        async with aclosing(follow(self._connection, debate.id, after=0, tokens=False)) as lines:
            async for line in lines:
                # The stream also replays pauses that are long over.
                if line.get("type") == "debate_paused":
                    debate = await self._get_in_the_end(debate.id)
                    if debate.status not in _UNDER_WAY:
                        return debate
        return await self._get_in_the_end(debate.id)

    async def _get_in_the_end(self, debate_id: str) -> Debate:
        return read(Debate, await self._connection.insist("GET", _path(debate_id), watching_advice(debate_id)))

    async def _change(self, path: str, body: object = None) -> Debate:
        return self._types.applied(read(Debate, (await self._connection.change("POST", path, body)).get("debate")))


def _prefix(debate_id: str) -> str:
    """Anything but an id could name another route."""
    if not re.fullmatch(r"[0-9a-f-]{1,36}", wanted := debate_id.strip().lower()):
        raise NotFoundError(f"No debate has the id {one_line(debate_id, 60)!r}. ", Action("list"), " shows them.")
    return wanted


def _path(debate_id: str) -> str:
    return f"{_DEBATES}/{_prefix(debate_id)}"


def _items(reply: dict[str, Any], name: str) -> list[Any]:
    if not isinstance(items := reply.get(name), list):
        raise ServerError(f"The server's reply holds no list of {name}. Check HEMICYCLE_URL.")
    return items
