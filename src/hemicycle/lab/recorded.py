"""Labelled answers to calibrate on: a file of recorded ones, or the result of an eval."""

import json
import os
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from hemicycle.core import limits
from hemicycle.core.calibration import Scope
from hemicycle.core.data import Data, did_you_mean, first_problem
from hemicycle.core.errors import InputError, NotFoundError
from hemicycle.core.request import ProtocolName
from hemicycle.core.text import decode, one_line, storable

_SHAPE = 'Write one object a line, as in {"id": 1, "gold": "4", "answers": {"model-a": "4", "model-b": null}}.'

_MOST_BYTES = 200 * 1024 * 1024


@dataclass(frozen=True)
class RecordedItem:
    """One question. Answers are keys that are equal for the same answer, and None is no answer."""

    answers: Mapping[str, str | None]
    """Each model's blind answer. It is empty if an eval did not ask them."""
    right: frozenset[str]
    verdict: str | None = None
    question: str = ""
    choices: Sequence[str] = ()


@dataclass(frozen=True)
class Record:
    dataset: str
    protocol: ProtocolName
    models: list[str]
    items: list[RecordedItem]
    scope: Scope | None = None
    """What an eval recorded of its models and its questions."""


def read_recorded(text: str, dataset: str, models: Sequence[str]) -> Record:
    """Each of `models` is a recorded name, or `id=recorded-name`. With none, all those of the file sit."""
    rows = dict(_rows(text, dataset))
    if not rows:
        raise InputError(f"{dataset} holds no recorded answer. {_SHAPE}")
    known = list(dict.fromkeys(name for row in rows.values() for name in row["answers"]))
    names = choose(models, known, dataset, "poll")
    items, lines_by_id = [], dict[str, int]()
    for line, row in rows.items():
        where = f"Line {line} of {dataset}"
        if row.get("id") is not None and (first := lines_by_id.setdefault(repr(row["id"]), line)) != line:
            raise InputError(
                f"{where} has the same id as line {first}. A question must count once: remove one of them."
            )
        items.append(_item(row, names, where))
    return Record(dataset, "poll", list(names), items)


def choose(given: Sequence[str], known: Sequence[str], dataset: str, protocol: ProtocolName) -> dict[str, str]:
    """For each model's id, the name under which its answers were recorded."""
    recorded = set(known)
    pairs = [(text, text) if text in recorded else _mapped(text) for text in given or known]
    listed = one_line(", ".join(known), 600)
    for _, name in pairs:
        if name not in recorded:
            raise InputError(
                f"{dataset} has no answers from {one_line(name, 80)!r}.{did_you_mean(name, known)} Its models are: "
                f"{listed}. Write -m id=name to give one another id."
            )
    for side in zip(*pairs, strict=True):
        if twice := next((name for name, count in Counter(side).items() if count > 1), None):
            raise InputError(f"{one_line(twice, 80)} is named twice. Name each model once.")
    if protocol == "poll" and not limits.MIN_SEATS <= len(pairs) <= limits.MAX_SEATS:
        raise InputError(
            f"A poll takes {limits.MIN_SEATS} to {limits.MAX_SEATS} models and got {len(pairs)}. Name them with -m, "
            f"among: {listed}."
        )
    return dict(pairs)


def _mapped(text: str) -> tuple[str, str]:
    model, equals, name = (part.strip() for part in text.partition("="))
    if equals and not (model and name):
        raise InputError(f"-m got {one_line(text, 80)!r}. Write id=recorded-name, with both sides.")
    return model, name or model


def _rows(text: str, dataset: str) -> Iterator[tuple[int, dict[str, Any]]]:
    # Not splitlines, which would also cut at the separators that JSON allows inside a string.
    for line, written in enumerate(text.split("\n"), 1):
        if not (written := written.strip().lstrip("\ufeff")):
            continue
        try:
            row = json.loads(written, parse_int=str, parse_float=str, parse_constant=lambda _: None)
        except (ValueError, RecursionError):
            raise InputError(f"Line {line} of {dataset} is not JSON. {_SHAPE}") from None
        if not isinstance(row, dict) or not isinstance(row.get("answers"), dict):
            raise InputError(f"Line {line} of {dataset} has no `answers` by model. {_SHAPE}")
        yield line, row | {"answers": {storable(name): answer for name, answer in row["answers"].items()}}


def _item(row: dict[str, Any], names: Mapping[str, str], where: str) -> RecordedItem:
    gold = _as_written(row.get("gold"), f"{where} has a `gold`")
    if gold is None:
        raise InputError(f"{where} has no `gold`. Give the right answer, or remove the line.")
    if missing := [name for name in names.values() if name not in row["answers"]]:
        raise InputError(
            f"{where} has no answer from {one_line(missing[0], 80)}. Write null if its reply was unreadable, or "
            "remove the line."
        )
    answers = {model: _as_written(row["answers"][name], f"{where} has an answer") for model, name in names.items()}
    question, choices = row.get("question"), row.get("choices")
    return RecordedItem(
        answers,
        frozenset([gold]),
        question=question if isinstance(question, str) else "",
        choices=tuple(map(str, choices)) if isinstance(choices, list) else (),
    )


def _as_written(value: object, what: str) -> str | None:
    """Numbers were kept as their text, so 18 is "18" and is not 18.0."""
    if isinstance(value, bool):
        return json.dumps(value)
    if value is None or isinstance(value, str):
        return value
    raise InputError(f"{what} that is a list or an object. Write it as a string.")


class _Answer(Data):
    camp: str | None = None
    correct: bool | float | None = None


class _Question(Data):
    arms: dict[str, _Answer | None]


class _Result(Data):
    """As much of an eval's result as a calibration needs."""

    dataset: str = ""
    protocol: ProtocolName = "debate"
    models: list[str]
    items: list[_Question]


def open_record(source: str, home: Path, models: Sequence[str] = (), protocol: ProtocolName | None = None) -> Record:
    path = Path(os.path.expanduser(source))
    if not os.path.exists(path):
        path = _stored_eval(source, home)
    text, name = _text_of(path), one_line(path.name, 120)
    if result := _as_result(text, name):
        return _of_an_eval(result, one_line(result.dataset, 120) or name, models, protocol or result.protocol)
    if protocol not in (None, "poll"):
        raise InputError(f"Recorded answers calibrate a poll. For {protocol}, run `hemicycle eval -p {protocol}`.")
    return read_recorded(text, name, models)


def _stored_eval(prefix: str, home: Path) -> Path:
    wanted = prefix.strip().lower()
    found = list((home / "evals").glob(f"{wanted}*/")) if re.fullmatch(r"[0-9a-f-]{1,36}", wanted) else []
    if not found:
        raise NotFoundError(f"{one_line(prefix, 200)!r} is neither a file nor an eval's id. Check the path or the id.")
    if len(found) > 1:
        raise InputError(f"{len(found)} evals have an id that starts with {wanted}. Give more of it.")
    if not (found[0] / "result.json").exists():
        raise InputError(f"The eval {found[0].name[:8]} has no result yet. Finish it first.")
    return found[0] / "result.json"


def _text_of(path: Path) -> str:
    try:
        with path.open("rb") as file:
            raw = file.read(_MOST_BYTES + 1)
    except OSError as error:
        raise InputError(f"{path} cannot be read ({error.strerror}). Give a file, or an eval's id.") from None
    if len(raw) > _MOST_BYTES:
        raise InputError(f"{path} is over the limit of {_MOST_BYTES // 2**20} MB. Keep fewer questions or models.")
    return decode(raw).rstrip("\0")


def _as_result(text: str, name: str) -> _Result | None:
    whole = None
    with suppress(ValueError, RecursionError):
        whole = json.loads(text)
    if not isinstance(whole, dict) or "items" not in whole:
        return None
    try:
        return _Result.model_validate(whole)
    except ValidationError as error:
        raise InputError(
            f"{name} is not an eval's result: {first_problem(error)}. Give what `hemicycle eval --json` printed."
        ) from None


def _of_an_eval(result: _Result, dataset: str, models: Sequence[str], protocol: ProtocolName) -> Record:
    if protocol == "hypothesis":
        raise InputError("A hypothesis is graded, and takes no calibration. Use -p poll to calibrate its two models.")
    if protocol not in ("poll", result.protocol):
        raise InputError(f"That eval ran {result.protocol}, not {protocol}. Leave out -p, or use -p poll.")
    names = choose(models, result.models, "That eval", protocol)
    if protocol != "poll" and len(names) != len(result.models):
        raise InputError(f"That eval's {protocol} had all of {', '.join(result.models)}. Leave out -m, or use -p poll.")
    members = {model: f"member:{name}" for model, name in names.items()}
    if protocol not in ("poll", "debate") and _lacking(result, [*members.values()]):
        members = {}
    if arm := _lacking(result, [*members.values(), *["protocol"] * (protocol != "poll")]):
        raise InputError(
            f"That eval lacks the arm {arm}, which a calibration of {protocol} needs for every question. "
            f"Run it with {arm.partition(':')[0]} among its --arms."
        )
    return Record(dataset, protocol, list(names), [_record_files_item(question, members) for question in result.items])


def _lacking(result: _Result, arms: Sequence[str]) -> str | None:
    return next((arm for arm in arms if any(arm not in question.arms for question in result.items)), None)


def _record_files_item(question: _Question, members: Mapping[str, str]) -> RecordedItem:
    given = {arm: question.arms.get(arm) or _Answer() for arm in (*members.values(), "protocol")}
    right = frozenset(one.camp for one in given.values() if one.camp is not None and one.correct == 1)
    return RecordedItem({model: given[arm].camp for model, arm in members.items()}, right, given["protocol"].camp)
