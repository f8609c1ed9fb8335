"""`hemicycle mcp`."""

import click


@click.command(short_help="Serve MCP over standard input and output.")
def mcp() -> None:
    """Serve the Model Context Protocol over standard input and output, for an agent's program to start.

    Debates run in this process. Those that are unfinished when it ends go on at its next start. With HEMICYCLE_URL
    set, they run on that server.
    """
    import asyncio

    from hemicycle.server.mcp.stdio import serve_stdio

    asyncio.run(serve_stdio())
