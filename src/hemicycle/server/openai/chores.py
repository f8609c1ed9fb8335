"""Answers, with no debate, the small jobs that Open WebUI gives a chat's own model beside each message."""

import json
import re

from hemicycle.core.text import one_line
from hemicycle.server.openai.shapes import ChatRequest

_TITLE_CHARACTERS = 60
_QUERY_CHARACTERS = 300
# A question about documents opens the same way, so the task itself must match, in its first words.
_TASKS = {
    "title": r"(generate|create) [^.\n]{0,60}\btitle\b",
    "tags": r"generate [^.\n]{0,30}\btags\b",
    "follow_ups": r"suggest [^.\n]{0,30}\bfollow-up",
    "queries": r"analyze the chat history [^.\n]{0,60}\bsearch queries\b",
    "text": r"you are an autocompletion system",
}


def chore_reply(request: ChatRequest) -> str | None:
    """The JSON that the job expects, made from the chat's own words; None if this is a real question."""
    content = request.messages[-1].content if request.messages and request.messages[-1].role == "user" else None
    text = "".join(part.text or "" for part in content) if isinstance(content, list) else content or ""
    task = re.match(r"\s*### Task:\s*(.{0,200})", text)
    field = task and next((name for name, words in _TASKS.items() if re.match(words, task[1], re.IGNORECASE)), None)
    _, opened, history = text.partition("<chat_history>")
    if not field or not opened:
        return None
    asked = [line.removeprefix("USER:") for line in history.split("\n") if line.startswith("USER:")] or ["Debate"]
    values = {
        "title": one_line(asked[0], _TITLE_CHARACTERS),
        "tags": [],
        "follow_ups": [],
        "queries": [one_line(asked[-1], _QUERY_CHARACTERS)],
        "text": "",
    }
    return json.dumps({field: values[field]}, ensure_ascii=False)
