"""The `read_document` tool, which reads the debate's own sources and nothing else."""

from contextlib import suppress

from hemicycle.core.tools import READ_DOCUMENT, ToolCall, ToolOutput, ToolSpec
from hemicycle.rules.library import Library, source_id
from hemicycle.rules.passages import Span, cut

RESULT_TOKENS = 2400
"""About the most that one call of any tool shows."""
_PART_TOKENS = 2000

SPEC = ToolSpec(
    name=READ_DOCUMENT,
    description="Read more of a numbered source: the passages that match `query`, or one `page`, or one `part`.",
    parameters={
        "type": "object",
        "properties": {
            "source": {"type": "string", "description": "Its id, such as S1. Leave out to search every source."},
            "query": {"type": "string", "description": "Key words, in the source's language."},
            "page": {"type": "integer", "description": "A page of a PDF, or a slide."},
            "part": {"type": "integer", "description": "From 1, for reading in order."},
        },
    },
)


def read(library: Library, call: ToolCall) -> ToolOutput:
    asked = call.arguments
    if not library.documents:
        return ToolOutput(error="There is no source to read yet.")
    names = [source_id(str(asked["source"]))] if asked.get("source") else list(library.documents)
    if call.malformed or names[0] not in library.documents:
        return ToolOutput(error=f"Give a JSON object whose `source` is an id from S1 to S{len(library.documents)}.")
    page, part = _whole_number(asked.get("page")), _whole_number(asked.get("part"))
    if asked.get("query") and not page:
        return ToolOutput(text=library.show(library.search(str(asked["query"]), names, _PART_TOKENS)))
    if len(names) > 1:
        return ToolOutput(error="Give a `source`, such as S1, or a `query`.")
    document = library.documents[names[0]]
    parts = cut(names[0], document, _PART_TOKENS)
    if page and document.page_starts:
        part = next((n for n, span in enumerate(parts, 1) if document.page_at(span.start) == page), None)
        if part is None:
            return ToolOutput(error=f"Page {page} has no text, or is not among its {len(document.page_starts)} pages.")
    part = part or page or 1
    if not 1 <= part <= len(parts):
        return ToolOutput(error=f"{names[0]} has {len(parts)} parts. Ask for one from 1 to {len(parts)}.")
    return ToolOutput(text=_part(library, parts, part))


def opening(library: Library, name: str, among: int) -> str:
    """The beginning of a source that a tool has just brought, one `among` several."""
    parts = cut(name, library.documents[name], _PART_TOKENS // among)
    more = f"\nThe rest of {name} can be had with {READ_DOCUMENT}." if len(parts) > 1 else ""
    return library.show(parts[:1] or [Span(name, 0, 0)]) + more


def _part(library: Library, parts: list[Span], number: int) -> str:
    return f"Part {number} of {len(parts)}.\n{library.show([parts[number - 1]])}"


def _whole_number(value: object) -> int | None:
    with suppress(ValueError, OverflowError):
        return int(float(str(value)))
    return None
