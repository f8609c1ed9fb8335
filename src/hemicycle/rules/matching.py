"""Whether an answer is the right one, and which answers a vote counts as one."""

import re
from collections.abc import Iterator, Sequence
from fractions import Fraction
from typing import Literal

from hemicycle.core.text import one_line, searchable
from hemicycle.rules.answers import POLARITY, amount_alone, amounts_in, asks_for_a_numbering, code_in, position

Match = Literal["exact", "numeric", "contains", "judge"]

_LEAD_IN = re.compile(
    r"^(?:(?:final|correct|bonne) )?(?:answer|réponse)(?: finale| correcte)?(?: (?:is|est)\b ?:?| ?:) ?"
)
_LABEL = re.compile(r"(?:option |choice |choix )?(?:\(?([a-z]|\d\d?)\)(?:[.:]? ?(.+))?|([a-z])(?:(?:[.:]| -) (.+))?)")
_CLAUSE_END = re.compile(r"[,.:](?!\d)|[;!?()]| - |—| (?=(?:but|mais) )")

_NOT_THE_VALUE = re.compile(
    r"\b(?:not|isn't|never|pas|than|least|most|(?:plus|moins) de|au moins|au plus|over|under) [$€£¥]?-?\d"
    r"|[<>≤≥≠√π]|!=|sqrt|\d[²³⁰¹⁴-⁹!^]|\b(?:or|ou) (?:more|less|fewer|plus|moins)\b"
)
# Chinese and Japanese put no space between words, and C++ is not C.
_WORD = re.compile(r"[\u3040-\u9fff]|(?:(?<!\w)-)?\d+(?:[.,]\d+)+|(?<!\w)-\d+|[^\W_\u3040-\u9fff]+[+#]*")
_DENIED_BEFORE = re.compile(
    r"\b(?:not|never|neither|nor|cannot|\w+n t|except|unlike|(?:rather|other) than|instead of"
    r"|pas|jamais|ni|sauf|plutot que|au lieu de)(?: \S+){0,3}$|\b(?:no|non|or|ou)(?: (?:maybe|perhaps|peut etre))?"
    r"(?: (?:the|an?|le|la|les|l|une?))?$"
)
_DENIED_AFTER = re.compile(r"(?:or|ou|(?:is|was|are) (?:not|wrong|incorrect)|(?:is|was|are)n t|n est pas|est faux)\b")
_CODE = re.compile(r"[\[\]{}=<>^*_\\|]|(?<! )\(|\w[+]\w| [+] ")


def default_match(golds: Sequence[str], have_choices: bool) -> Match:
    """The way of grading that suits these right answers. `have_choices` says that every question has choices."""
    if have_choices or not golds:
        return "exact"
    if all(_is_bare_number(gold) for gold in golds):
        return "numeric"
    keys = [position(gold) for gold in golds]
    if all(key in POLARITY or _bare_label(key) for key in keys):
        return "exact"
    # In code or a formula the case and the punctuation matter, and `contains` would not see them.
    code = any(_CODE.search(key) or code_in(key) for key in keys) or any(map(code_in, golds))
    return "contains" if all(map(_words, keys)) and not code else "exact"


def unfit(gold: str, match: Match) -> str | None:
    """Why `gold` cannot be graded in this way, as a clause."""
    if not gold.strip():
        return "the right answer is empty"
    if match == "numeric" and _number(gold, None) is None:
        return f'"{one_line(gold, 60)}" is not one number'
    if match == "contains" and not _words(position(gold)):
        return f'"{one_line(gold, 60)}" holds no word or number to look for'
    return None


def is_right(
    answer: str, gold: str, match: Match, choices: Sequence[str] = (), language: str | None = None, question: str = ""
) -> bool:
    """An answer that names one of `choices` is right only if the gold names the same, whatever `match` is."""
    if match == "judge":
        raise ValueError("Only a model can grade by `judge`.")
    if not answer.strip():
        return False
    picked, wanted = chosen(answer, choices, language), chosen(gold, choices, language)
    if picked is not None and wanted is not None:
        return picked == wanted
    said, right = _key(answer, language), _key(wanted or gold, language)
    if said == right:
        return True
    if right in POLARITY:
        return _polarity(said) == POLARITY[right]
    if (ours := amount_alone(said, language)) and (theirs := amount_alone(right, language)):
        if (
            ours.may_be_a_version
            and theirs.may_be_a_version
            and asks_for_a_numbering(question)
            and "/" not in said + right
        ):
            return False
        if ours.unit and theirs.unit:
            return ours.measure == theirs.measure
        if match != "exact" and ours.value == theirs.value:
            return True
    if match == "numeric" or (match == "contains" and _is_bare_number(gold)):
        # Translated sets keep English labels, so "2,125" beside a French question may be either number.
        return (number := _number(answer, language)) is not None and number in (
            _number(wanted or gold, language),
            _number(wanted or gold, None),
        )
    if _bare_label(right) or _bare_label(said):
        return (label := _label_alone(said)) is not None and label == _label_alone(right)
    if match != "contains" or (wanted and _labelled(said)):
        return False
    rivals = (_key(choice, language) for choice in choices if choice != wanted)
    return _contains(said, right) and not any(_contains(said, one) for one in rivals if not _contains(right, one))


def camp(answer: str, match: Match, choices: Sequence[str] = (), language: str | None = None) -> str:
    """The key under which a vote counts answers as one."""
    if (picked := chosen(answer, choices, language)) is not None:
        return position(picked, language)
    if match == "numeric" or (match == "contains" and _is_bare_number(answer)):
        number = _number(answer, language)
        if number is not None:
            return str(number)
    said = _key(answer, language)
    return _polarity(said) or _label_alone(said) or (searchable(said) if match == "contains" else said)


def chosen(answer: str, choices: Sequence[str], language: str | None = None) -> str | None:
    """The one choice that `answer` names: by its wording, its letter, both, or a yes or no in other words."""
    if answer in choices:
        return answer
    keys = [_key(choice, language) for choice in choices]
    said = _key(answer, language)
    ranks = next(filter(None, _ranks_named(said, keys)), [])
    return choices[ranks[0]] if len(ranks) == 1 else None


def _ranks_named(said: str, keys: list[str]) -> Iterator[list[int]]:
    """The choices that fit under each way of naming one, the surest way first."""
    yield [rank for rank, key in enumerate(keys) if key == said]
    options = _options(keys)
    yield [rank for rank, (_, text) in enumerate(options) if text == said]
    if polarity := _polarity(said):
        yield [rank for rank, (_, text) in enumerate(options) if POLARITY.get(text) == polarity]
    label, rest = _labelled(said) or (said, "")
    worded = [rank for rank, (_, text) in enumerate(options) if rest and text == rest]
    lettered = [rank for rank, (own, _) in enumerate(options) if own and own == label]
    # "(B) Paris" names nothing if Paris is (C).
    if worded:
        yield [rank for rank in lettered if rank in worded]
    elif not rest or _label_alone(said):
        yield lettered


def _options(keys: list[str]) -> list[tuple[str, str]]:
    """Each choice's label and wording. Choices without labels are lettered in order, unless some are letters."""
    own = [found for key in keys if (found := _labelled(key))]
    labels = [label for label, _ in own]
    # "E. coli" and "S. aureus" are not labelled.
    if len(set(labels)) == len(keys) and ({"a", "1"} & set(labels) or all(map(_bare_label, keys))):
        return own
    lettered = not any(map(_bare_label, keys))
    return [(chr(ord("a") + rank) if lettered and rank < 26 else "", key) for rank, key in enumerate(keys)]


def _key(text: str, language: str | None) -> str:
    key = position(text, language)
    rest = _LEAD_IN.sub("", key.replace("**", "") if key.count("**") == 2 and key.startswith("**") else key)
    return position(rest) if rest and rest != key else key


def _labelled(key: str) -> tuple[str, str] | None:
    found = _LABEL.fullmatch(key)
    return (found[1] or found[3], position(found[2] or found[4] or "")) if found else None


def _bare_label(key: str) -> bool:
    return (found := _labelled(key)) is not None and not found[1]


def _label_alone(key: str) -> str | None:
    """The label of "b", "(b)" or "(b) Paris", but not of "(b) or (c)", nor of "E. coli"."""
    if (found := _labelled(key)) is None:
        return None
    label, rest = found
    hedged = re.search(r"\([a-z]\)|^\W*(?:or|ou|and|et)\b", rest)
    return label if not rest or (f"{label})" in key[:12] and not hedged) else None


def _polarity(key: str) -> str | None:
    """Yes or no, if the answer opens with one and does not go on to the other."""
    first, *others = (clause.strip(" *") for clause in _CLAUSE_END.split(key))
    later = {POLARITY.get(re.sub(r"^(?:(?:or|and|but|maybe|ou|et|mais) )+", "", clause)) for clause in others}
    polarity = POLARITY.get(first)
    return polarity if later <= {polarity, None} else None


def _is_bare_number(text: str) -> bool:
    amount = amount_alone(position(text), None)
    return amount is not None and amount.kind in ("", "money", "share")


def _number(text: str, language: str | None) -> Fraction | None:
    """The one number that a text gives, or None if it gives none, several, or only a bound."""
    key = re.sub(r"\\d?frac\{(\d+)\}\{(\d+)\}", r"\1/\2", _key(text, language))
    if key.count("=") == 1 and not re.search(r"\b(?:or|ou)\b|[<>!]=", key):
        key = key.partition("=")[2]
    if _NOT_THE_VALUE.search(key):
        return None
    values = {amount.value for amount in amounts_in(key, language)}
    return values.pop() if len(values) == 1 else None


def _words(key: str) -> str:
    return " ".join(_WORD.findall(searchable(key)))


def _contains(said: str, right: str) -> bool:
    """Whether the gold's words stand in the answer, and are nowhere denied or offered as one possibility."""
    if not (wanted := _words(right)):
        return False
    # The gold may span clauses, as "Washington, D.C." does, but a denial does not reach across one.
    clauses = " | ".join(filter(None, map(_words, _CLAUSE_END.split(said))))
    pattern = r" (?:\| )?".join(map(re.escape, wanted.split()))
    mentions = list(re.finditer(rf"(?<!\S){pattern}(?!\S)", clauses))
    return bool(mentions) and not any(
        _DENIED_BEFORE.search(clauses[max(0, found.start() - 100) : found.start()].rpartition("|")[2].strip())
        or _DENIED_AFTER.match(re.sub(r"^\| (?=or |ou )", "", clauses[found.end() : found.end() + 30].strip()))
        for found in mentions
    )
