"""A Python type as the schema of an answer, and the answer as an instance of it."""

from typing import Any

from pydantic import PydanticUserError, TypeAdapter, ValidationError

from hemicycle.core.data import first_problem
from hemicycle.core.debate import Debate
from hemicycle.core.errors import DebateFailedError, InputError
from hemicycle.core.text import one_line


def schema_of(kind: Any) -> dict[str, Any]:
    try:
        return TypeAdapter(kind).json_schema()
    except (PydanticUserError, TypeError, NameError, SyntaxError):
        raise InputError(
            f"`output_type` is {one_line(repr(kind), 80)}, which has no JSON Schema. Give a pydantic model, a "
            "dataclass, or a plain type such as int or list[str]."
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
            value = TypeAdapter(self._types[debate.id]).validate_json(TypeAdapter(Any).dump_json(debate.verdict.value))
        except ValidationError as error:
            problem = first_problem(error, named=bool(error.errors()[0]["loc"]))
            raise DebateFailedError(
                f"The panel's value fits the schema, but a validator of `output_type` refuses it: {problem}. Say that "
                f"rule in the field's description. The value is kept in debate {debate.id[:8]}.",
                debate.id,
                resumable=False,
            ) from None
        return debate.model_copy(update={"verdict": debate.verdict.model_copy(update={"value": value})})
