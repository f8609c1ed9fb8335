"""Labelled answers to calibrate on, and the reading of those recorded as JSON Lines of {id, gold, answers}."""

import json
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from hemicycle.core import limits
from hemicycle.core.calibration import Scope
from hemicycle.core.errors import InputError
from hemicycle.core.problems import did_you_mean
from hemicycle.core.request import Protocol
from hemicycle.core.text import one_line, storable

_SHAPE = 'Write one object a line, as in {"id": 1, "gold": "4", "answers": {"model-a": "4", "model-b": null}}.'


@dataclass(frozen=True)
class Item:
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
    protocol: Protocol
    models: list[str]
    items: list[Item]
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
            raise InputError(f"{where} has the id of line {first}. A question must count once: remove one of them.")
        items.append(_item(row, names, where))
    return Record(dataset, "poll", list(names), items)


def choose(given: Sequence[str], known: Sequence[str], dataset: str, protocol: Protocol) -> dict[str, str]:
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
            raise InputError(f"{one_line(twice, 80)} is named twice. Seat each model once.")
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


def _item(row: dict[str, Any], names: Mapping[str, str], where: str) -> Item:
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
    return Item(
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
