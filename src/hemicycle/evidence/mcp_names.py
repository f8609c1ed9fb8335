"""The names under which MCP tools are offered: valid for every provider, unique, and the same at each run."""

import hashlib
import re
from collections.abc import Collection

from hemicycle.core.tool_settings import BUILT_IN

_MAX_CHARACTERS = 64


def server_of(name: str, servers: Collection[str]) -> str | None:
    """The name alone tells, so that no other server has to be started and asked."""
    return max((server for server in servers if name.startswith(f"{server}_")), key=len, default=None)


def public_names(server: str, tools: Collection[str], servers: Collection[str]) -> dict[str, str]:
    """From each name that models see to the server's own."""
    names: dict[str, str] = {}
    # A name that is valid as it stands has the first claim.
    for tool in sorted(set(tools), key=lambda tool: (_valid(tool) != tool, tool)):
        name = f"{server}_{_valid(tool)}"
        if len(name) > _MAX_CHARACTERS or name in names or name in BUILT_IN or server_of(name, servers) != server:
            mark = hashlib.sha256(tool.encode(errors="replace")).hexdigest()[:8]
            # No server's name holds two underscores in a row, so this one can be no other's.
            name = f"{server}__{_valid(tool)}"[: _MAX_CHARACTERS - len(mark) - 1] + f"_{mark}"
        names[name] = tool
    return names


def _valid(tool: str) -> str:
    return re.sub(r"[^A-Za-z0-9_-]", "_", tool)
