"""`hemicycle serve`, `worker` and `mcp`."""

from typing import TYPE_CHECKING

import click

from hemicycle.cli.streams import note
from hemicycle.core.errors import ServerError
from hemicycle.core.processes import keep_memory_flat, spare_what_is_loaded

if TYPE_CHECKING:
    from hemicycle.server.host import Host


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
    keep_memory_flat()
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

    On Ctrl-C or SIGTERM it finishes its current calls, and other workers continue its debates. A second signal
    stops it at once.
    """
    import asyncio
    import logging

    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s", level=logging.WARNING)
    keep_memory_flat()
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
