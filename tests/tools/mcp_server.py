"""A small real MCP server. It speaks over stdio, or Streamable HTTP on the listening socket whose number is given.

[mcp.notes]
command = sys.executable
args = [this file]
"""

import os
import socket
import sys
import threading
import time
from pathlib import Path

import anyio
import uvicorn
from mcp.server.mcpserver import Image, MCPServer
from mcp.server.mcpserver.exceptions import ToolError

server = MCPServer("notes")


@server.tool()
def lookup(topic: str) -> str:
    """Find the note on a topic."""
    return f"The note on {topic} says that the bridge opened in 1932."


@server.tool(name="text.repeat")
def repeat(text: str, times: int = 1) -> str:
    return text * times


@server.tool()
def pid() -> str:
    return str(os.getpid())


@server.tool()
def environment() -> str:
    return "\n".join(f"{name}={value}" for name, value in os.environ.items())


@server.tool()
def picture() -> Image:
    return Image(data=b"not much of a picture", format="png")


@server.tool()
def refuse() -> str:
    raise ToolError(f"the key {os.environ.get('NOTES_KEY')} has expired")


@server.tool()
def crash() -> str:
    os._exit(1)


@server.tool()
async def stall() -> str:
    await anyio.sleep_forever()


def needing_token(app):
    async def guarded(scope, receive, send):
        expected = (b"authorization", f"Bearer {os.environ['NOTES_TOKEN']}".encode())
        if scope["type"] != "http" or expected in scope["headers"]:
            return await app(scope, receive, send)
        await send({"type": "http.response.start", "status": 401, "headers": []})
        return await send({"type": "http.response.body", "body": b""})

    return guarded


if __name__ == "__main__":
    print("notes: starting", file=sys.stderr)
    if mark := os.environ.get("NOTES_STARTS"):
        with Path(mark).open("a") as file:
            print(os.getpid(), file=file)
    if os.environ.get("NOTES_UNRULY"):
        print("a banner that is not JSON", flush=True)
        # Keeps the process alive after its input has closed.
        threading.Thread(target=time.sleep, args=[300]).start()
    if len(sys.argv) > 1:
        config = uvicorn.Config(needing_token(server.streamable_http_app()), log_level="critical")
        uvicorn.Server(config).run([socket.socket(fileno=int(sys.argv[1]))])
    else:
        server.run()
