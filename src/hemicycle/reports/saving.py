"""Data as JSON that is safe to print, and results written to files."""

import json
import os
import re
import tempfile
from pathlib import Path
from typing import TYPE_CHECKING

from hemicycle.core.errors import InputError, StorageError

if TYPE_CHECKING:
    from pydantic import BaseModel

# JSON escapes only the first 32 control characters. These too can act on a terminal, or split a line of NDJSON.
_ACTIVE = re.compile("[\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069]")


def to_json(data: "BaseModel | dict[str, object]", *, indent: int | None = 2, ascii_only: bool = False) -> str:
    plain = data if isinstance(data, dict) else data.model_dump(mode="json")
    text = json.dumps(plain, indent=indent, ensure_ascii=ascii_only)
    # GitHub Actions obeys ##[…] anywhere in a line of its log.
    text = text.replace("##[", "##\\u005b")
    return _ACTIVE.sub(lambda match: f"\\u{ord(match[0]):04x}", text) + "\n"


def write_file(path: Path, content: str | bytes) -> None:
    """Whole or not at all: a full disk leaves any file that was there as it was."""
    raw = content.encode() if isinstance(content, str) else content
    try:
        if path.exists() and not path.is_file():
            path.write_bytes(raw)
            return
        path = path.resolve()
        path.parent.mkdir(parents=True, exist_ok=True)
        draft = path.with_name(f".hemicycle-{os.getpid()}.tmp")
        try:
            draft.write_bytes(raw)
            if path.exists():
                draft.chmod(path.stat().st_mode)
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise StorageError(
            f"Cannot write {path} ({error.strerror}). Free some space, or choose another path."
        ) from None


def check_folder(folder: Path, flag: str = "--out") -> None:
    """Before any call, so that nobody pays for a result that cannot be written."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        raise InputError(f"Cannot write into {folder} ({error.strerror}). Give {flag} another folder.") from None
