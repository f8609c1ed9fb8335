"""`hemicycle serve`, `worker` and `mcp`; and `token` and `whoami`, for those who use a server."""

from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING, Any, TypeVar

import click

from hemicycle.cli import flags
from hemicycle.cli.streams import note, print_document, print_json, printing
from hemicycle.core.errors import ServerError
from hemicycle.core.processes import spare_what_is_loaded

if TYPE_CHECKING:
    from hemicycle.server.host import Host
    from hemicycle.store.owners import TokenStore

T = TypeVar("T")


@click.command(short_help="Run the server: REST, live streams and MCP.")
@click.option("--host", "address", default="127.0.0.1", show_default=True, metavar="ADDRESS", help="Where to listen.")
@click.option(
    "--port", type=click.IntRange(0, 65535), default=8000, show_default=True, metavar="N", help="0 picks a free one."
)
def serve(address: str, port: int) -> None:
    """Serve the home folder's debates over HTTP. Unfinished ones go on where they stopped.

    Without HEMICYCLE_BOOTSTRAP_KEY, the first start makes an admin token and prints it once.
    """
    import asyncio
    import logging

    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s", level=logging.WARNING)
    asyncio.run(_serve(address, port))


async def _serve(address: str, port: int) -> None:
    from hemicycle.server.app import build_app
    from hemicycle.server.host import Host
    from hemicycle.server.listening import Server, allow_more_open_files, listen, url_of

    allow_more_open_files()
    # The port comes first, so that a second server by mistake takes up no debate and prints no token.
    with listen(address, port) as listener:
        host = Host()
        await Server(build_app(host)).run_on(listener, lambda: _announce(host, url_of(listener)))
    note("Stopped. Unfinished debates go on at the next start.")


async def _announce(host: "Host", url: str) -> None:
    from hemicycle.core.settings import on_this_machine

    spare_what_is_loaded()
    if token := await host.first_admin_token():
        note(f"Admin token, shown only this once: {token.raw_token}")
    if not on_this_machine(url):
        note("Other machines can connect, and this is plain HTTP. Put a proxy with TLS in front of it.")
    note(f"Hemicycle is listening on {url}")
    note(f"The console is at {url}/admin")


@click.command(short_help="Run the debates that servers hand to Temporal.")
@click.option(
    "--metrics-port", type=click.IntRange(1, 65535), metavar="N", help="Serve Prometheus metrics, with no token."
)
@click.option("--metrics-host", default="127.0.0.1", show_default=True, metavar="ADDRESS", help="Where they listen.")
def worker(metrics_port: int | None, metrics_host: str) -> None:
    """Run debates for a cluster. It needs HEMICYCLE_TEMPORAL_ADDRESS and HEMICYCLE_DATABASE_URL.

    Told to stop, it waits for its calls in flight, and its debates go on at other workers. Told twice, it exits.
    """
    import asyncio
    import logging

    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s", level=logging.WARNING)
    asyncio.run(_work(metrics_host, metrics_port))
    note("Stopped. Its debates go on at other workers.")


async def _work(address: str, port: int | None) -> None:
    import asyncio
    import os
    import signal

    from hemicycle.cli import streams
    from hemicycle.server.host import Worker

    loop, stopping, working = asyncio.get_running_loop(), asyncio.Event(), Worker()

    def stop(*_: object) -> None:
        if stopping.is_set():
            os._exit(streams.INTERRUPTED)
        loop.call_soon_threadsafe(stopping.set)

    # SIGTERM and SIGHUP are passed on to this handler.
    signal.signal(signal.SIGINT, stop)
    if port:
        from prometheus_client import start_http_server

        from hemicycle.server.metrics import Metrics

        try:
            start_http_server(port, address, Metrics(working.host.resources, lambda: working.work.running).registry)
        except OSError as error:
            raise ServerError(f"Cannot serve metrics on port {port} ({error.strerror}). Choose another.") from None
    await working.run(stopping, _worker_announce)


def _worker_announce() -> None:
    spare_what_is_loaded()
    note("The worker is ready.")


@click.command(short_help="Serve MCP over standard input and output.")
def mcp() -> None:
    """Serve the Model Context Protocol over standard input and output, for an agent's program to start.

    Debates run in this process. Those that are unfinished when it ends go on at its next start. With HEMICYCLE_URL
    set, they run on that server.
    """
    import asyncio

    from hemicycle.server.mcp.service import serve_stdio

    asyncio.run(serve_stdio())


class _Budget(click.types.FloatParamType):
    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        try:
            return value if value == "unlimited" else float(value)
        except ValueError:
            self.fail(f'{value!r} is no amount. Give dollars, as in 12.50, or "unlimited".', param, ctx)


@click.group(short_help="Create, list or revoke a server's tokens.")
def token() -> None:
    """Manage tokens: on the server at HEMICYCLE_URL, as an admin; or else in this machine's store."""


@token.command()
@click.argument("client_name", metavar="NAME")
@click.option(
    "--permissions", default="read,write", show_default=True, metavar="A,B", help="Among read, write and admin."
)
@click.option("--email", metavar="ADDRESS", help="Whom to contact about it.")
@click.option("--expires-in-days", type=int, default=90, show_default=True, metavar="N", help="0 is never.")
@click.option(
    "--monthly-budget",
    "monthly_budget_usd",
    type=_Budget(),
    metavar="USD",
    help='A new cap on NAME\'s spending, or "unlimited". Without it, NAME keeps the cap that it has.',
)
@flags.as_json
def create(as_json: bool, **values: Any) -> None:
    """Create a token and print it, this once. Tokens with one NAME share their debates and their budget."""
    from hemicycle.cli.opening import is_remote, with_client
    from hemicycle.core.access import TokenRequest

    request = TokenRequest.checked(**values)
    if is_remote():
        made = with_client(lambda client: client.create_token(**request.model_dump()))
    else:
        made = _in_store(lambda tokens: tokens.create(request))
    if as_json:
        print_json(made)
    else:
        from hemicycle.core.text import inert_line

        print_document(f"{inert_line(made.raw_token)}\n")
    note(f"Keep this token: it is not shown again. To end it: hemicycle token revoke {made.hash_prefix}")


@token.command("list")
@flags.as_json
def list_tokens(as_json: bool) -> None:
    """List tokens, by the start of their hashes."""
    from hemicycle.cli.opening import is_remote, with_client

    found = with_client(lambda client: client.list_tokens()) if is_remote() else _in_store(lambda tokens: tokens.list())
    if as_json:
        print_json({"tokens": [each.model_dump(mode="json") for each in found], "total": len(found)})
        return
    from hemicycle.cli.terminal import layout, tables

    with printing():
        tables.print_tokens(layout.out(), found)


@token.command()
@click.argument("hash_prefix", metavar="HASH")
@flags.as_json
def revoke(hash_prefix: str, as_json: bool) -> None:
    """Revoke a token at once. HASH is 8 characters or more of what `token list` shows."""
    from hemicycle.cli.opening import is_remote, with_client

    if is_remote():
        with_client(lambda client: client.revoke_token(hash_prefix))
    else:
        _in_store(lambda tokens: tokens.revoke(hash_prefix))
    if as_json:
        print_json({"revoked": hash_prefix.strip().lower()})
    note(f"Revoked {hash_prefix}.")


@click.command(short_help="Print whose token is in use, and what it may do.")
@flags.as_json
def whoami(as_json: bool) -> None:
    """Print the owner, permissions, budget and spending of HEMICYCLE_TOKEN. Without a server, no token is needed."""
    from hemicycle.cli.opening import with_client
    from hemicycle.client.address import configured_url
    from hemicycle.core.access import LOCAL_CALLER

    url = configured_url()
    remote = with_client(lambda client: client.whoami()) if url else None
    caller = remote or LOCAL_CALLER
    if as_json:
        print_json(caller)
        return
    from hemicycle.cli.terminal import layout, tables
    from hemicycle.core.text import dollars

    facts = {
        "Name": caller.client_name,
        "Permissions": ", ".join(caller.permissions),
        "Email": caller.email,
        "Token": "the bootstrap key" if caller.auth_type == "bootstrap" else caller.hash_prefix,
        "Server": url or "none: HEMICYCLE_URL is not set",
    }
    if remote:
        budget = remote.monthly_budget_usd
        facts["Monthly budget"] = "none" if budget is None else f"${dollars(budget)}"
        facts["Spent this month"] = f"${dollars(remote.spent_this_month_usd)}"
    with printing():
        tables.print_facts(layout.out(), facts)


def _in_store(work: "Callable[[TokenStore], Awaitable[T]]") -> T:
    import asyncio

    from hemicycle.core.settings import home_folder
    from hemicycle.models.home import services_of
    from hemicycle.store.debates import Store
    from hemicycle.store.owners import TokenStore

    async def main() -> T:
        database = Store(home_folder(), services_of(home_folder()).database_url).database
        try:
            return await work(TokenStore(database))
        finally:
            await database.close()

    return asyncio.run(main())
