"""What Anthropic's cache would be charged, worked out from the requests by its documented rules."""

import json

from tests.loopback.formats import text_of


def blocks(body):
    """The request as the blocks that the cache compares, and the places that it marks."""
    tools = [{k: v for k, v in tool.items() if k != "cache_control"} for tool in body.get("tools", [])]
    settings = [body.get(name) for name in ("output_config", "thinking", "tool_choice")]
    found = [json.dumps([tools, text_of(body.get("system", "")), settings])]
    marks = []
    for message in body["messages"]:
        content = message["content"]
        for block in [{"type": "text", "text": content}] if isinstance(content, str) else content:
            marks += [len(found) + 1] if "cache_control" in block else []
            found.append(json.dumps([message["role"], {k: v for k, v in block.items() if k != "cache_control"}]))
    return found, marks + ([len(found)] if "cache_control" in body else [])


def bill(requests):
    """For each request to one model, the tokens read from the cache and those written to it."""
    cache, lines = set(), []
    for asked in requests:
        found, marks = blocks(asked.body)
        end = max(marks, default=0)
        hit = next((at for at in range(end, max(0, end - 20), -1) if tuple(found[:at]) in cache), 0)
        cache |= {tuple(found[:at]) for at in marks}
        lines.append((len("".join(found[:hit])) // 4, len("".join(found[hit:end])) // 4))
    return lines
