"""Finds what to calibrate on: a file of recorded answers, or the result of an eval, by its path or its id."""

import json
import os
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from pydantic import ValidationError

from hemicycle.core.data import Data
from hemicycle.core.errors import InputError, NotFoundError
from hemicycle.core.problems import first_problem
from hemicycle.core.request import Protocol
from hemicycle.core.text import decode, one_line
from hemicycle.lab.recorded import Item, Record, choose, read_recorded

_MOST_BYTES = 200 * 1024 * 1024


class _Answer(Data):
    camp: str | None = None
    correct: bool | float | None = None


class _Question(Data):
    arms: dict[str, _Answer | None]


class _Result(Data):
    """As much of an eval's result as a calibration needs."""

    dataset: str = ""
    protocol: Protocol = "debate"
    models: list[str]
    items: list[_Question]


def open_record(source: str, home: Path, models: Sequence[str] = (), protocol: Protocol | None = None) -> Record:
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


def _of_an_eval(result: _Result, dataset: str, models: Sequence[str], protocol: Protocol) -> Record:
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
    return Record(dataset, protocol, list(names), [_item(question, members) for question in result.items])


def _lacking(result: _Result, arms: Sequence[str]) -> str | None:
    return next((arm for arm in arms if any(arm not in question.arms for question in result.items)), None)


def _item(question: _Question, members: Mapping[str, str]) -> Item:
    given = {arm: question.arms.get(arm) or _Answer() for arm in (*members.values(), "protocol")}
    right = frozenset(one.camp for one in given.values() if one.camp is not None and one.correct == 1)
    return Item({model: given[arm].camp for model, arm in members.items()}, right, given["protocol"].camp)
