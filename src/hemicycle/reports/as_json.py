"""Data as JSON that is safe to print."""

import json
import re

from pydantic import BaseModel

# JSON escapes only the first 32 control characters. These too can act on a terminal, or split a line of NDJSON.
_ACTIVE = re.compile("[\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069]")


def to_json(data: BaseModel | dict[str, object], *, indent: int | None = 2, ascii_only: bool = False) -> str:
    plain = data.model_dump(mode="json") if isinstance(data, BaseModel) else data
    text = json.dumps(plain, indent=indent, ensure_ascii=ascii_only)
    return _ACTIVE.sub(lambda match: f"\\u{ord(match[0]):04x}", text) + "\n"
