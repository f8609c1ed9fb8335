"""Reads a chat as a question, its instructions, and what came before it."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import get_args

from hemicycle.core import limits
from hemicycle.core.debate import Notice
from hemicycle.core.errors import InputError, NotFoundError
from hemicycle.core.phrases import Phrasebook
from hemicycle.core.plan import EarlierDebate
from hemicycle.core.request import Protocol, check_length
from hemicycle.core.text import one_line, storable
from hemicycle.planning.follow_ups import Past
from hemicycle.planning.options import Options
from hemicycle.rules.language import detect
from hemicycle.server.openai.shapes import ChatMessage, ChatRequest

MODELS: dict[str, Protocol] = {f"hemicycle/{protocol}": protocol for protocol in get_args(Protocol)}

# Every seat pays for the history at every turn.
_HISTORY_CHARACTERS = 50_000
_MESSAGE_CHARACTERS = 20_000
_MOST_EXCHANGES = 50
_INSTRUCTING = ("system", "developer")
_say = Phrasebook(Path(__file__).parent / "wording").say


@dataclass(frozen=True)
class Chat:
    question: str
    options: Options
    past: Past
    """The history goes in as earlier debates do."""


def protocol_of(model: str) -> Protocol:
    if model not in MODELS:
        raise NotFoundError(f"There is no model {one_line(model, 80)!r}. Use one of: {', '.join(MODELS)}.")
    return MODELS[model]


def read_chat(request: ChatRequest, language: str | None) -> Chat:
    """`language` is the one that the settings impose, if any."""
    protocol = protocol_of(request.model)
    _check_possible(request)
    said = [(message.role, _text(message)) for message in request.messages]
    last = max((at for at, (role, _) in enumerate(said) if role == "user"), default=None)
    if last is None or not said[last][1]:
        raise InputError("The last user message is the question, and it is missing or empty. Send one.")
    question, instructions = said[last][1], "\n\n".join(text for role, text in said if role in _INSTRUCTING and text)
    check_length("The last user message", question, limits.QUESTION_CHARACTERS)
    check_length("The system prompt", instructions, limits.INSTRUCTIONS_CHARACTERS)
    earlier, cut = _latest(_exchanges(said[:last]))
    warnings = [Notice(code="history_cut", message=_say("history_cut", language or detect(question)))] if cut else []
    options: Options = {"protocol": protocol, "instructions": instructions or None}
    if request.web_search_options is not None and protocol not in ("hypothesis", "poll"):
        options["web"] = True
    if request.reasoning_effort:
        options["effort"] = request.reasoning_effort
    if request.budget:
        options["budget"] = request.budget
    return Chat(question, options, Past(earlier, warnings=warnings, foreign=bool(earlier)))


def _check_possible(request: ChatRequest) -> None:
    """Refuses what would be paid for and then be of no use to the caller."""
    if request.n not in (None, 1):
        raise InputError("A debate gives one reply. Leave `n` out.")
    if request.response_format and request.response_format.type != "text":
        raise InputError("The reply is always Markdown. Leave `response_format` out, or use /api/v1/debates for JSON.")
    if request.tool_choice not in (None, "auto", "none"):
        raise InputError("A debate calls none of the client's tools. Leave `tool_choice` out.")


def _text(message: ChatMessage) -> str:
    if not isinstance(message.content, list):
        return storable(message.content or "").strip()
    for part in message.content:
        if part.type not in ("text", "refusal"):
            raise InputError(
                f"A message has a part of the type {one_line(part.type, 40)!r}, and a debate reads no images, sound "
                "or files here. Remove it from the chat, or put its content into words."
            )
    return storable("\n\n".join(part.text or part.refusal or "" for part in message.content)).strip()


def _exchanges(said: Sequence[tuple[str, str]]) -> list[tuple[str, str]]:
    """Each user message, with all that was replied to it."""
    exchanges: list[tuple[str, list[str]]] = []
    for role, text in said:
        if text and role == "user":
            exchanges.append((text, []))
        elif text and role not in _INSTRUCTING:
            exchanges = exchanges or [("", [])]
            exchanges[-1][1].append(text)
    return [(asked, "\n\n".join(replies)) for asked, replies in exchanges]


def _latest(exchanges: Sequence[tuple[str, str]]) -> tuple[list[EarlierDebate], bool]:
    """As many as fit, and whether anything was left out."""
    kept: list[EarlierDebate] = []
    room, cut = _HISTORY_CHARACTERS, False
    for whole in reversed(exchanges):
        asked, reply = (text[:_MESSAGE_CHARACTERS] for text in whole)
        room -= len(asked) + len(reply)
        if room < 0 or len(kept) == _MOST_EXCHANGES:
            return kept, True
        cut = cut or (asked, reply) != whole
        answer = one_line(reply.partition("\n")[0].lstrip("#> "), 200) or None
        kept.insert(0, EarlierDebate(question=asked, answer=answer, summary=one_line(reply, 500), report=reply))
    return kept, cut
