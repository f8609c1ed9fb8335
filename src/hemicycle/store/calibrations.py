"""Calibrations, one JSON file each. Messages name no path, since a server's callers read them."""

import json
import os
from contextlib import suppress
from pathlib import Path

from pydantic import ValidationError

from hemicycle.core.calibration import FORMAT_VERSION, Calibration, check_name
from hemicycle.core.data import first_problem
from hemicycle.core.errors import InputError, StorageError
from hemicycle.core.text import decode, one_line
from hemicycle.store.files import make_file, make_folder


class Calibrations:
    def __init__(self, home: Path) -> None:
        self._folder = home / "calibrations"

    def path(self, name: str) -> Path:
        check_name(name)
        return self._folder / f"{name}.json"

    def names(self) -> list[str]:
        return sorted(path.stem for path in self._folder.glob("*.json"))

    def readable(self) -> tuple[list[Calibration], list[str]]:
        """Those that open, and what is wrong with each of the others."""
        found, problems = [], []
        for name in self.names():
            try:
                found.append(self.get(name))
            except InputError as error:
                problems.append(str(error))
        return found, problems

    def get(self, name: str) -> Calibration:
        """The file's name counts, so that a copy or a renamed file goes by it."""
        stored = self._load(name)
        version = stored.get("format_version")
        if isinstance(version, int) and version > FORMAT_VERSION:
            raise InputError(
                f"The calibration {name} has format_version {version}, and this release reads up to {FORMAT_VERSION}. "
                "Upgrade Hemicycle."
            )
        try:
            return Calibration.model_validate(stored | {"name": name})
        except ValidationError as error:
            raise _damaged(name, first_problem(error, show_value=False).replace("``", "it")) from None

    def check_free(self, name: str) -> None:
        if os.path.lexists(self.path(name)):
            raise InputError(f"There is already a calibration named {name}. Choose another --name, or add --replace.")

    def save(self, calibration: Calibration, *, replace: bool = False) -> Path:
        """Whole or not at all."""
        path = self.path(calibration.name)
        if not replace:
            self.check_free(calibration.name)
        draft = path.with_name(f".{os.getpid()}.tmp")
        try:
            make_folder(self._folder)
            make_file(draft)
            draft.write_text(calibration.model_dump_json(indent=2) + "\n", encoding="utf-8")
            draft.replace(path)
        except OSError as error:
            with suppress(OSError):
                draft.unlink()
            raise StorageError(
                f"Cannot store the calibration {calibration.name} ({error.strerror}). Check the home folder's space "
                "and permissions."
            ) from None
        return path

    def _load(self, name: str) -> dict[str, object]:
        try:
            stored = json.loads(decode(self.path(name).read_bytes()))
        except (FileNotFoundError, NotADirectoryError):
            known = one_line(", ".join(self.names()))
            remedy = f"Use one of: {known}." if known else "Make one with `hemicycle calibrate`."
            raise InputError(f"There is no calibration named {name}. {remedy}") from None
        except OSError as error:
            raise InputError(f"The calibration {name} cannot be read ({error.strerror}). Check its file.") from None
        except (ValueError, RecursionError):
            stored = None
        if not isinstance(stored, dict):
            raise _damaged(name, "it is not a JSON object")
        return stored


def _damaged(name: str, problem: str) -> InputError:
    return InputError(f"The calibration {name} is damaged: {problem}. Make it again with `hemicycle calibrate`.")
