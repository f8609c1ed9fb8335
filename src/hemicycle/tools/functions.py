"""Plain Python functions as tools. They are the calling program's, so only its process can run them."""

import inspect
import json
import logging
import re
import uuid
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from pydantic import ValidationError
from pydantic_core import to_jsonable_python

from hemicycle.core.call import READ_DOCUMENT, READ_REPOSITORY, ToolCall, ToolSpec
from hemicycle.core.concurrency import on_a_lasting_loop, preload
from hemicycle.core.data import first_problem
from hemicycle.core.errors import InputError, StateError
from hemicycle.core.source import Document
from hemicycle.core.text import one_line, storable
from hemicycle.tools.specs import SPECS, ToolError

if TYPE_CHECKING:
    from pydantic_ai import Tool

Function = Callable[..., Any]

_MOST_FUNCTIONS = 50
_RESULT_CHARACTERS = 200_000
_RESERVED = (*SPECS, READ_DOCUMENT, READ_REPOSITORY, "reply")

log = logging.getLogger("hemicycle")


@dataclass(frozen=True)
class Functions:
    key: str = ""
    specs: Sequence[ToolSpec] = ()


NO_FUNCTIONS = Functions()


class FunctionShelf:
    """Keeps each debate's functions apart, since two debates may have different ones under one name."""

    def __init__(self) -> None:
        self.standing_by: list[Function] = []
        """For the debates of an earlier process."""
        self._sets: dict[str, dict[str, Tool[Any]]] = {}
        self._kept: dict[tuple[int, ...], Functions] = {}

    async def kept(self, given: Any) -> Functions:
        if not given:
            return NO_FUNCTIONS
        if not isinstance(given, list | tuple) or len(given) > _MOST_FUNCTIONS:
            raise InputError(f"`tools` takes a list of at most {_MOST_FUNCTIONS} functions, as in tools=[stock_of].")
        if (identity := tuple(map(id, given))) not in self._kept:
            await preload("pydantic_ai.tools")
            tools = {tool.name: tool for tool in map(_as_tool, given)}
            if len(tools) < len(given):
                raise InputError("Two of the `tools` have the same name. Rename one.")
            self._sets[key := uuid.uuid4().hex] = tools
            self._kept[identity] = Functions(key, list(map(_spec_of, tools.values())))
        return self._kept[identity]

    async def find(self, key: str, specs: Sequence[ToolSpec], given: Any = None) -> None:
        """Have the debate's functions at hand, from those `given` or else those standing by; or raise StateError."""
        if not specs or key in self._sets:
            return
        found, wanted = (
            self._sets.get((await self.kept(given or self.standing_by)).key, {}),
            {spec.name for spec in specs},
        )
        if not wanted <= found.keys():
            names = ", ".join(sorted(wanted))
            raise StateError(
                f"This debate's tools are functions of another program. Resume it in Chamber(tools=[{names}])."
            )
        self._sets[key] = found

    async def call(self, key: str, call: ToolCall) -> Document:
        from pydantic_ai import ModelRetry

        schema = self._sets[key][call.name].function_schema
        if call.malformed:
            raise ToolError("The arguments are not a JSON object. Call it again with one.")
        try:
            arguments = schema.validator.validate_json(json.dumps(call.arguments))
        except ValidationError as error:
            raise ToolError(f"The argument {first_problem(error)}. Call it again.") from None
        try:
            result = await on_a_lasting_loop(schema.call(arguments, None))  # type: ignore[arg-type]
        except ModelRetry as retry:
            raise ToolError(retry.message) from None
        except Exception:
            log.exception("The tool %s failed.", call.name)
            raise
        text = (
            result
            if isinstance(result, str)
            else json.dumps(to_jsonable_python(result, fallback=str), ensure_ascii=False)
        )
        cut = f"Only the first {_RESULT_CHARACTERS:,} of its {len(text):,} characters were kept."
        return Document(
            kind="tool",
            title=one_line(f"{call.name} {json.dumps(call.arguments, ensure_ascii=False)}", 150),
            address=call.name,
            text=storable(text[:_RESULT_CHARACTERS]).strip() or "(The tool gave no text.)",
            caveats=[cut] * (len(text) > _RESULT_CHARACTERS),
        )


def _as_tool(function: Function) -> "Tool[Any]":
    from pydantic_ai import Tool

    name = getattr(function, "__name__", "")
    if not inspect.isroutine(function) or not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]{0,63}", name):
        raise InputError(f"The tool {one_line(repr(function), 80)} has no plain name. Give a function made with `def`.")
    if name in _RESERVED:
        raise InputError(f"The tool {name} has the name of a built-in one. Rename it.")
    try:
        return Tool(function, takes_ctx=False)
    except Exception as error:
        cause = one_line(str(error), 200)
        raise InputError(
            f"The tool {name} cannot be described to a model ({cause}). Give its arguments plain types."
        ) from None


def _spec_of(tool: "Tool[Any]") -> ToolSpec:
    description = tool.description or tool.name.replace("_", " ")
    return ToolSpec(name=tool.name, description=description, parameters=tool.function_schema.json_schema)
