"""A lab folder on disk. Whatever is read from it is first checked against its hash."""

import hashlib
import json
import uuid
from collections.abc import Iterator
from pathlib import Path
from typing import TypeVar, get_args

from pydantic import ValidationError

from hemicycle.core.data import Data, first_problem, now
from hemicycle.core.debate import Debate
from hemicycle.core.errors import InputError
from hemicycle.core.text import decode
from hemicycle.lab.judges.records import (
    FORMAT_VERSION,
    Frozen,
    Graded,
    Labels,
    LoggedRun,
    Manifest,
    Marked,
    Sitting,
    StoredHearing,
    sha256_of,
    slug,
)
from hemicycle.reports.saving import to_json, write_file
from hemicycle.store.sqlite import storage_errors

D = TypeVar("D", bound=Data)
H = TypeVar("H", bound=StoredHearing)

_MOST_BYTES = 50_000_000
_WRITTEN = [
    f"{name}.{kind}" for name in ("analysis", "bias", "rounds", "qualification", "status") for kind in ("md", "json")
]
_RESTORE = "Restore it from version control"


class DamagedError(InputError):
    """A file is not as the lab wrote it."""


class Lab:
    def __init__(self, path: Path, *, create: bool = False) -> None:
        """A new lab is written by its first `save`."""
        self.path = path
        if (path / "manifest.json").exists():
            self.reload()
        elif not create:
            raise InputError(f"There is no lab in {path}. Begin one with `hemicycle lab prepare`, or give --dir.")
        elif path.exists() and not path.is_dir():
            raise InputError(f"{path} is a file, and a lab is a folder. Name another with --dir.")
        elif taken := next((name for name in _WRITTEN if (path / name).exists()), None):
            raise InputError(f"{path} is not a lab, and a lab would overwrite its {taken}. Name another with --dir.")
        else:
            self.manifest = Manifest(id=str(uuid.uuid4()), created_at=now())

    def reload(self) -> None:
        if (self.path / "manifest.json").exists():
            fields = self._fields("manifest.json")
            if isinstance(version := fields.get("format_version"), int) and version > FORMAT_VERSION:
                raise InputError(f"The lab in {self.path} was written by a newer Hemicycle. Upgrade this one.")
            self.manifest = self._validated("manifest.json", fields, Manifest)

    def save(self, **changes: object) -> None:
        self.manifest = self.manifest.model_copy(update=changes)
        self.write("manifest.json", to_json(self.manifest))
        if not (self.path / ".gitattributes").exists():
            self.write(".gitattributes", "# A change of line ends would break the hashes.\n*.json -text\n")

    def write(self, name: str, text: str) -> None:
        write_file(self._inside(name), text)

    def freeze(self, folder: str, name: str, debate: Debate, **more: object) -> Frozen:
        text = to_json(debate)
        self.write(f"{folder}/{name}.json", text)
        return Frozen.model_validate({"name": name, "sha256": sha256_of(text), "hypothesis": debate.question, **more})

    def transcript(self, frozen: Frozen, folder: str = "transcripts") -> Debate:
        name = f"{folder}/{frozen.name}.json"
        if hashlib.sha256(self._bytes(name)).hexdigest() != frozen.sha256:
            raise DamagedError(
                f"{self.path / name} has changed since it was frozen: its SHA-256 is not the manifest's. "
                f"{_RESTORE}, or prepare it in a new lab."
            )
        return self._validated(name, self._fields(name), Debate)

    def terms_sha256(self, kind: type[StoredHearing]) -> str:
        terms, study = self.manifest.terms, self.manifest.study
        # Without defaults, so that a field added in a later release changes no hash.
        fixed = [one.model_dump(mode="json", exclude_defaults=True) for one in (*terms.judges, *filter(None, [study]))]
        return sha256_of(
            json.dumps(
                [terms.voting_rule, terms.least_agreement, kind is Graded and terms.repeats, fixed], sort_keys=True
            )
        )

    def holds(self, *folders: str) -> bool:
        return any(any((self.path / folder).glob("*/*.json")) for folder in folders)

    def text(self, name: str) -> str | None:
        return decode(self._bytes(name)) if (self.path / name).exists() else None

    def remove(self, name: str) -> None:
        with storage_errors(self.path / name):
            (self.path / name).unlink(missing_ok=True)

    def graded(self, frozen: Frozen, judge: str, sitting: Sitting, repeat: int) -> Graded | None:
        return self._heard(graded_name(frozen.name, judge, sitting, repeat), frozen, Graded)

    def marked(self, frozen: Frozen, judge: str, labels: Labels) -> Marked | None:
        return self._heard(marked_name(frozen.name, judge, labels), frozen, Marked)

    def keep(self, heard: Graded | Marked) -> None:
        fields = heard.model_dump(mode="json")
        self.write(_name_of(heard), to_json({**fields, "sha256": _seal(fields)}))

    def log(self, run: LoggedRun) -> None:
        self.write(f"runs/{run.started_at:%Y%m%dT%H%M%S.%f}-{run.command}.json", to_json(run))

    def runs(self) -> list[LoggedRun]:
        """Newest first."""
        names = sorted((f"runs/{file.name}" for file in (self.path / "runs").glob("*.json")), reverse=True)
        return [self._validated(name, self._fields(name), LoggedRun) for name in names]

    def check(self) -> None:
        if problem := next(self.problems(), None):
            raise DamagedError(problem)

    def problems(self) -> Iterator[str]:
        manifest = self.manifest
        for folder, listed in (("transcripts", manifest.transcripts), ("rounds", manifest.rounds)):
            for frozen in listed:
                try:
                    self.transcript(frozen, folder)
                except DamagedError as error:
                    yield str(error)
        known = {frozen.name: frozen for frozen in manifest.transcripts}
        for folder in (*get_args(Sitting), "bias"):
            for file in sorted((self.path / folder).glob("*/*.json")):
                if file.parent.name not in known:
                    yield f"{file} judges a transcript that the manifest no longer lists. Restore the manifest."
                    continue
                try:
                    name = file.relative_to(self.path).as_posix()
                    self._heard(name, known[file.parent.name], Marked if folder == "bias" else Graded)
                except DamagedError as error:
                    yield str(error)

    def _heard(self, name: str, frozen: Frozen, kind: type[H]) -> H | None:
        if not (self.path / name).exists():
            return None
        fields = self._fields(name)
        intact = fields.pop("sha256", None) == _seal(fields)
        heard = self._validated(name, fields, kind) if intact else None
        if heard is None or _name_of(heard) != name:
            raise DamagedError(f"{self.path / name} was changed or moved after it was written. {_RESTORE}.")
        if (heard.transcript_sha256, heard.terms_sha256) != (frozen.sha256, self.terms_sha256(kind)):
            raise DamagedError(
                f"{self.path / name} was made for another transcript, or with other settings, than those now in the "
                "manifest. Restore the manifest."
            )
        return heard

    def _inside(self, name: str) -> Path:
        """A lab may come from anyone, and a link in it could lead a write to any file."""
        if not (self.path / name).resolve().is_relative_to(self.path.resolve()):
            raise DamagedError(f"{self.path / name} is a link that leads out of the lab. Remove it.")
        return self.path / name

    def _bytes(self, name: str) -> bytes:
        try:
            with self._inside(name).open("rb") as file:
                raw = file.read(_MOST_BYTES + 1)
        except OSError as error:
            raise DamagedError(f"{self.path / name} cannot be read ({error.strerror}). {_RESTORE}.") from None
        if len(raw) > _MOST_BYTES:
            raise DamagedError(f"{self.path / name} is over the limit of 50 MB. {_RESTORE}.")
        return raw

    def _fields(self, name: str) -> dict[str, object]:
        try:
            fields = json.loads(decode(self._bytes(name)))
        except (ValueError, RecursionError):
            fields = None
        if not isinstance(fields, dict):
            raise DamagedError(f"{self.path / name} is not a JSON object. {_RESTORE}.")
        return fields

    def _validated(self, name: str, fields: dict[str, object], kind: type[D]) -> D:
        try:
            return kind.model_validate(fields)
        except ValidationError as error:
            raise DamagedError(f"In {self.path / name}, {first_problem(error)}. {_RESTORE}.") from None


def graded_name(transcript: str, judge: str, sitting: Sitting, repeat: int) -> str:
    return f"{sitting}/{transcript}/{slug(judge)}-{repeat}.json"


def marked_name(transcript: str, judge: str, labels: Labels) -> str:
    return f"bias/{transcript}/{slug(judge)}-{labels}.json"


def _name_of(heard: StoredHearing) -> str:
    if isinstance(heard, Graded):
        return graded_name(heard.transcript, heard.judge, heard.sitting, heard.repeat)
    assert isinstance(heard, Marked)
    return marked_name(heard.transcript, heard.judge, heard.labels)


def _seal(fields: dict[str, object]) -> str:
    return sha256_of(json.dumps(fields, sort_keys=True))
