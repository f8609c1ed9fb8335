"""A Python type as the schema of an answer, and the answer as an instance of it."""

import json
from typing import Any

from pydantic import PydanticUserError, TypeAdapter, ValidationError
from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue
from pydantic_core.core_schema import DecimalSchema

from hemicycle.core.data import first_problem
from hemicycle.core.debate import Debate
from hemicycle.core.errors import DebateFailedError, InputError
from hemicycle.core.text import one_line
from hemicycle.rules.answer_schema import usable


class _Schemas(GenerateJsonSchema):
    def decimal_schema(self, schema: DecimalSchema) -> JsonSchemaValue:
        """Only as a number, since "12.50" and 12.5 would not agree."""
        either = super().decimal_schema(schema)
        return next((one for one in either.get("anyOf", []) if one.get("type") == "number"), either)


def schema_of(kind: Any) -> dict[str, Any]:
    named = f"`output_type` is {one_line(getattr(kind, '__name__', repr(kind)), 80)}"
    remedy = "Give a pydantic model, a dataclass, or a plain type such as int or list[str]."
    try:
        return usable(TypeAdapter(kind).json_schema(schema_generator=_Schemas))
    except (PydanticUserError, TypeError, NameError, SyntaxError):
        raise InputError(f"{named}, which has no JSON Schema. {remedy}") from None
    except InputError as error:
        raise InputError(f"{named}, whose JSON Schema cannot be used. {error} {remedy}") from None


def instance_of(adapter: TypeAdapter[Any], value: object) -> Any:
    """Raises ValueError, with a message for the user."""
    try:
        return adapter.validate_json(json.dumps(value))
    except ValidationError as error:
        problem = first_problem(error, named=bool(error.errors()[0]["loc"]))
        raise ValueError(
            f"The panel's value fits the schema, but a validator of `output_type` refuses it: {problem}. State that "
            "rule in the field's description."
        ) from None


class OutputTypes:
    """Remembers the type that each debate was created with. The store keeps only JSON."""

    def __init__(self) -> None:
        self._types: dict[str, Any] = {}

    def remember(self, debate: Debate, kind: Any) -> Debate:
        if kind is not None:
            self._types[debate.id] = kind
        return self.applied(debate)

    def inherit(self, debate: Debate) -> Debate:
        return self.remember(debate, self._types.get(debate.parent_id or ""))

    def applied(self, debate: Debate) -> Debate:
        if debate.verdict is None or debate.id not in self._types:
            return debate
        try:
            value = instance_of(TypeAdapter(self._types[debate.id]), debate.verdict.value)
        except ValueError as error:
            raise DebateFailedError(
                f"{error} The value is kept in debate {debate.id[:8]}.", debate.id, resumable=False
            ) from None
        return debate.model_copy(update={"verdict": debate.verdict.model_copy(update={"value": value})})
