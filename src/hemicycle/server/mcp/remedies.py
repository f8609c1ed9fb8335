"""Messages name the command's flags. An agent has tools and arguments, so the remedy is put in those terms."""

import re

from hemicycle.server.mcp.arguments import CreateWithFiles

_ARGUMENTS = {name.replace("_", "-"): f"`{name}`" for name in CreateWithFiles.model_fields} | {
    "rounds": "`max_rounds`",
    "persona": "`persona_overrides`",
    "skip": "`skip`",
    "no-require-sources": "`require_sources` false",
}
_TOOLS = {"resume": "debate_resume", "show": "debate_status", "list": "debate_list", "watch": "debate_wait"}
_PHRASES = {
    r"`hemicycle debate (resume|show|list|watch)\b[^`]*`": lambda found: _TOOLS[found[1]],
    r"`hemicycle models`": lambda _: "provider_list",
    r", as in: hemicycle ask .*": lambda _: ".",
    r"The option `rounds`": lambda _: "The argument `max_rounds`",
    r"The option `": lambda _: "The argument `",
    r"(?<!\S)-p (?=[a-z])": lambda _: "`protocol` ",
    r"(?<!\S)-m\b": lambda _: "`models`",
    r"with -f\b": lambda _: "with `context` or `files`",
    r"(?<!\S)-f\b": lambda _: "`files`",
    r"(?<!\S)--([a-z-]+)": lambda found: _ARGUMENTS.get(found[1], found[0]),
}


def for_an_agent(message: str) -> str:
    for pattern, replacement in _PHRASES.items():
        message = re.sub(pattern, replacement, message)
    return message
