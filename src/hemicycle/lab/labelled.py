"""A file of questions with their right answers. Nothing that a model is shown depends on which answer is right."""

import ast
import json
import re
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from string import ascii_uppercase

from hemicycle.core import limits
from hemicycle.core.data import Data
from hemicycle.core.text import one_line
from hemicycle.documents.content import UnreadableError, clean
from hemicycle.lab.columns import Record, bad_row, read_table
from hemicycle.rules.answers import YES_AND_NO, find, position
from hemicycle.rules.matching import chosen, unfit

_SPELLINGS = {
    "question": "question, questions, question text, prompt, input, query, problem, énoncé, problème, intitulé",
    "answer": "gold, gold answer, correct answer, right answer, expected answer, ground truth, answer key, "
    "bonne réponse, réponse attendue, réponse correcte, final answer, answer, réponse, answers, réponses, target, "
    "expected, expected output, label, ideal, correct, solution, corrigé, output",
    "id": "id, qid, question id, uid, identifier, identifiant",
    "choices": "choices, options, answer choices, choix, propositions, réponses possibles",
    "context": "context, contexte, passage",
}
_OPTION_COLUMNS = {
    f"choice {letter}": [
        letter,
        *(f"{word} {mark}" for word in ("option", "choice", "choix") for mark in (letter, rank)),
    ]
    for rank, letter in enumerate("ABCDEFGHIJ", 1)
}
_COLUMNS = {field: spellings.split(", ") for field, spellings in _SPELLINGS.items()} | _OPTION_COLUMNS
_OPTION_MARKS = (re.compile(r"(?m)^[ \t]*\(?([A-Za-z])[).:][ \t]+"), re.compile(r"(?<!\S)\(?([A-Za-z])\)[ \t]+"))
_SPREADSHEET_ERROR = re.compile(r"#(?:N/A|REF!|VALUE!|VALEUR!|NAME\?|NOM\?|DIV/0!|NUM!|NULL!)|=[A-Z]+[(\d].*")
_MISSING = ("N/A", "n/a", "NA", "NaN", "nan", "NULL", "null", "\\N", "-", "?")
_FILL = "Fill it in, or remove the row"


class Item(Data):
    id: str
    question: str
    gold: str
    """The right answer. Where there are choices, it is one of them, word for word."""
    choices: list[str] = []
    context: str = ""
    place: str


def read_labelled(path: str | Path, named: Mapping[str, str] = {}) -> list[Item]:
    """Every question of the file, or InputError for a bad row. `named` holds the values of the --FIELD-column flags."""
    rows = read_table(path, _COLUMNS, ("question", "answer"), named)
    items = []
    for rank, row in enumerate(rows, 1):
        with _blaming(path, row.place):
            items.append(_item(row, rank))
    # A column of whole numbers comes out of pandas as 1.0, 2.0.
    if all(re.fullmatch(r"[0-9]+\.0", item.id) for item in items):
        items = [item.model_copy(update={"id": item.id[:-2]}) for item in items]
    _check_ids(path, items)
    _check_all_are_questions(path, items)
    _check_no_copy(path, items)
    items = _with_yes_and_no(_with_inner_options(items))
    numbering = _numbering(path, [item for item in items if item.choices])
    settled = []
    for item in items:
        with _blaming(path, item.place):
            settled.append(_settled(item, numbering))
    return settled


@contextmanager
def _blaming(path: str | Path, place: str) -> Iterator[None]:
    try:
        yield
    except UnreadableError as error:
        raise bad_row(path, place, error.cause, error.remedy) from None


def _item(row: Record, rank: int) -> Item:
    cells = row.cells
    question, context = _text(cells["question"], "question"), _text(cells.get("context"), "context")
    if not question:
        raise UnreadableError("has no question", _FILL)
    _check_length("a question", question, limits.QUESTION_CHARACTERS)
    _check_length("a question and a context", question + context, limits.QUESTION_CHARACTERS)
    return Item(
        id=_text(cells.get("id"), "id") or str(rank),
        question=question,
        gold=_gold(cells["answer"]),
        choices=_choices(cells["choices"]) if "choices" in cells else _choices_by_column(cells),
        context=context,
        place=row.place,
    )


def _text(cell: object, field: str, *, nested: bool = False) -> str:
    if isinstance(cell, bool):
        return "yes" if cell else "no"
    if isinstance(cell, list) and not nested:
        return "\n".join(filter(None, (_text(part, field, nested=True) for part in cell)))
    # An object is not spelled out, since it may hold the right answer.
    if isinstance(cell, dict | list):
        raise UnreadableError(f"has nested data as its {field}", "Give a text, or a list of texts")
    return "" if cell is None else clean(str(cell)).strip()


def _gold(cell: object) -> str:
    if isinstance(cell, list) and len(cell) > 1:
        raise UnreadableError(f"has {len(cell)} answers", "Keep the one that is right")
    # GSM8K and its imitators put the working first.
    gold = re.split(r"(?:^|\s)#### ", _text(cell, "answer"))[-1].strip()
    if not gold:
        raise UnreadableError("has no answer", _FILL)
    if _SPREADSHEET_ERROR.fullmatch(gold):
        raise UnreadableError(f'has "{one_line(gold, 40)}", a formula with no result, as its answer', _FILL)
    _check_length("an answer", gold, limits.ANSWER_CHARACTERS)
    return gold


def _choices(cell: object) -> list[str]:
    if isinstance(cell, str):
        cell = _split(cell)
    if isinstance(cell, dict) and isinstance(texts := cell.get("text"), list):
        cell = _by_label(cell.get("label"), texts)
    if isinstance(cell, list) and all(isinstance(one, dict) and "text" in one for one in cell):
        cell = _by_label([one.get("label") for one in cell], [one["text"] for one in cell])
    if isinstance(cell, dict):
        # In {"Paris": 1, "Lyon": 0} the values say which is right.
        if not all(re.fullmatch(r"[A-Za-z]|[0-9]{1,2}", str(label)) for label in cell):
            raise UnreadableError("has choices whose keys are not letters", "Give them as a list of texts")
        cell = [f"({label}) {_text(text, 'choices')}" for label, text in cell.items()]
    listed = cell if isinstance(cell, list) else [cell]
    return [choice for one in listed if (choice := " ".join(_text(one, "choices", nested=True).split()))]


def _by_label(labels: object, texts: list[object]) -> object:
    """The texts under their labels if each has its own, and else as they are."""
    if isinstance(labels, list) and len(labels) == len(texts) and all(isinstance(one, str | int) for one in labels):
        labelled = dict(zip(map(str, labels), texts, strict=True))
        return labelled if len(labelled) == len(texts) else texts
    return texts


def _python_literal(cell: str) -> object:
    # Python warns of a backslash that starts no escape, as in LaTeX.
    with warnings.catch_warnings(action="ignore"):
        value = ast.literal_eval(cell)
    # Raises ValueError for an integer with too many digits to be written out.
    repr(value)
    return value


def _split(cell: str) -> object:
    """Choices written in one cell: as a list in JSON or Python, under letters, or between separators."""
    _check_length("choices", cell, limits.QUESTION_CHARACTERS)
    if cell.startswith(("[", "{")):
        with suppress(ValueError, RecursionError):
            return json.loads(cell, parse_float=str, parse_int=str)
        with suppress(ValueError, SyntaxError, TypeError, OverflowError, RecursionError, MemoryError):
            return _python_literal(cell)
    if options := _inner_options(cell):
        return [option.rstrip(" |;,") for option in options]
    separator = next((mark for mark in ("\n", "|", ";", ", ", ",", " / ") if mark in cell), "/")
    return cell.split(separator)


def _choices_by_column(cells: Mapping[str, object]) -> list[str]:
    given = {field[-1]: _text(cells[field], "choices") for field in _OPTION_COLUMNS if field in cells}
    if len(given) < 2:
        return []
    # After an empty column, a choice's rank no longer tells its letter.
    return _choices(list(given.values()) if ascii_uppercase.startswith("".join(given)) else given)


def _inner_options(text: str) -> list[str]:
    """The last run of "(A) …", "(B) …" in a text, on lines of their own or else on one."""
    for pattern in _OPTION_MARKS:
        run: list[re.Match[str]] = []
        for mark in pattern.finditer(text):
            rank = ascii_uppercase.index(mark[1].upper())
            run = [mark] if rank == 0 else [*run, mark] if rank == len(run) else run
        if len(run) > 1:
            ends = [mark.start() for mark in run[1:]] + [len(text)]
            wordings = (text[mark.end() : end].partition("\n")[0] for mark, end in zip(run, ends, strict=True))
            return [" ".join([f"({mark[1]})", *said.split()]) for mark, said in zip(run, wordings, strict=True)]
    return []


def _with_inner_options(items: list[Item]) -> list[Item]:
    """Decided for the whole file, since "(a) … (b) …" may also be the parts of an open question."""
    offered = {item.id: options for item in items if not item.choices and (options := _inner_options(item.question))}
    answered = sum(chosen(item.gold, offered[item.id]) is not None for item in items if item.id in offered)
    if answered * 2 < len(offered):
        return items
    return [_offering(item, offered[item.id]) if item.id in offered else item for item in items]


def _offering(item: Item, options: list[str]) -> Item:
    """Options too long to be choices are named by their letters, and the question still spells them out."""
    if max(map(len, options)) <= limits.CHOICE_CHARACTERS:
        return item.model_copy(update={"choices": options})
    gold = (chosen(item.gold, options) or "")[:3] or item.gold
    return item.model_copy(update={"choices": [option[:3] for option in options], "gold": gold})


def _with_yes_and_no(items: list[Item]) -> list[Item]:
    """One pair for the whole file, the yes always first."""
    golds = {position(item.gold) for item in items if not item.choices}
    if not golds or not golds <= {word for pair in YES_AND_NO for word in pair}:
        return items
    pair = next(pair for pair in YES_AND_NO if golds & set(pair))
    return [item if item.choices else item.model_copy(update={"choices": list(pair)}) for item in items]


def _numbering(path: str | Path, items: list[Item]) -> str | None:
    """The mark of the first choice, "A", "0" or "1", if the file's answers point at choices and do not quote them.

    One row cannot tell: 2 among 4, 2 and 8 is any of the three.
    """
    quoted = sum(find(item.gold, item.choices) is not None for item in items)
    fits = {first: sum(_pointed_at(item, first) is not None for item in items) for first in "A01"}
    best = max(fits, key=fits.__getitem__)
    if fits[best] <= quoted or (best != "A" and quoted * 2 > len(items)):
        return None
    if best != "A" and fits["0"] == fits["1"]:
        # A row that fits neither is the likelier fault, and is reported in its turn.
        if not all(
            _pointed_at(item, "0") or _pointed_at(item, "1") or chosen(item.gold, item.choices) for item in items
        ):
            return best
        item = next(item for item in items if _pointed_at(item, "0") or _pointed_at(item, "1"))
        cause = f"has the answer {item.gold}, and the file does not show whether choices count from 0 or from 1"
        raise bad_row(path, item.place, cause, "Give the answers as letters, or in the words of the choices")
    return best


def _pointed_at(item: Item, first: str) -> str | None:
    mark = position(item.gold).strip("()").upper()
    # Labels that the choices bring may skip a letter, or come in another order.
    if own := [choice for choice in item.choices if choice.upper().startswith((f"({mark})", f"{mark})"))]:
        return own[0] if first == "A" else None
    if first == "A" and all(re.match(r"\(?\w\)", choice) for choice in item.choices):
        return None
    if not re.fullmatch("[A-Z]" if first == "A" else "[0-9]{1,2}", mark):
        return None
    rank = ascii_uppercase.index(mark) if first == "A" else int(mark) - int(first)
    return item.choices[rank] if 0 <= rank < len(item.choices) else None


def _settled(item: Item, numbering: str | None) -> Item:
    if not item.choices:
        return item
    _check_choices(item.choices)
    gold = (numbering and _pointed_at(item, numbering)) or chosen(item.gold, item.choices)
    if gold is None:
        listed = one_line(" | ".join(item.choices), 150)
        raise UnreadableError(
            f'has the answer "{one_line(item.gold, 60)}", which is not among its choices ({listed})',
            "Give the wording or the letter of one choice",
        )
    return item.model_copy(update={"gold": gold})


def _check_choices(choices: list[str]) -> None:
    if len(choices) == 1:
        raise UnreadableError("has only one choice", "Give at least two, separated by |")
    if len(choices) > limits.MAX_CHOICES:
        raise UnreadableError(f"has {len(choices):,} choices, and the limit is {limits.MAX_CHOICES}", "Remove some")
    seen = set()
    for choice in choices:
        _check_length("a choice", choice, limits.CHOICE_CHARACTERS)
        if (key := position(choice)) in seen:
            raise UnreadableError(
                f'has the choice "{one_line(choice, 60)}" twice', "Make them differ by more than case or punctuation"
            )
        seen.add(key)


def _check_length(what: str, text: str, limit: int) -> None:
    if len(text) > limit:
        raise UnreadableError(f"has {what} of {len(text):,} characters, and the limit is {limit:,}", "Shorten it")


def _check_ids(path: str | Path, items: list[Item]) -> None:
    first: dict[str, Item] = {}
    for item in items:
        if (other := first.setdefault(item.id, item)) is not item:
            cause = f'has the id "{one_line(item.id, 60)}", as {other.place} does'
            raise bad_row(path, item.place, cause, "Give each row its own id, or remove the ids")


def _check_all_are_questions(path: str | Path, items: list[Item]) -> None:
    """What spreadsheets and databases leave behind: a row of totals, or a mark for a missing answer."""
    if position(items[-1].question) in ("total", "totals", "grand total", "total général", "sum", "somme"):
        raise bad_row(path, items[-1].place, "is a total, not a question", "Remove the row")
    missing = [item for item in items if item.gold in _MISSING and not item.choices]
    # Among words, NaN or NULL may well be the answer.
    others = (item.gold for item in items if item.gold not in _MISSING)
    if missing and all(chosen(gold, YES_AND_NO[0]) or not unfit(gold, "numeric") for gold in others):
        raise bad_row(path, missing[0].place, f'has no answer, only "{missing[0].gold}"', _FILL)


def _check_no_copy(path: str | Path, items: list[Item]) -> None:
    """A second column of right answers gives them away as surely as the first."""
    for field in ("question", "context"):
        if all(position(getattr(item, field)) == position(item.gold) for item in items):
            cause = f"has its right answer as its {field}, like every row, and the models would be shown it"
            raise bad_row(path, items[0].place, cause, f"Name another column with --{field}-column")
