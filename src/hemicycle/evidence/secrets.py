"""Finds keys, tokens and passwords in a text. Nothing is verified, since that would send them somewhere.

Issuers' formats are the rules of detect-secrets. The rules here add what it lacks: where a value ends, settings
without quotes, the body of a private key, and the keys of model providers.
"""

import re
from collections.abc import Iterable, Iterator
from functools import cache

MASK = "[masked secret]"
Place = tuple[int, int]

# Addresses are not secrets, and the others take ordinary words and identifiers for keys.
_UNUSED_DETECTORS = ("IPPublicDetector", "ArtifactoryDetector", "PrivateKeyDetector", "BasicAuthDetector")
_LONG_WORD = re.compile(r"[\w+/-]{20,}+")
_REST_OF_WORD = re.compile(r"[\w+/=-]*+")
_AROUND = 120
_LONGEST_SECRET = 4096
_PRIVATE_KEY = re.compile(r"PRIVATE KEY(?: BLOCK)?-----((?>[^-]++|-(?!----))*+)")
_BASE64 = re.compile(r"(?<!\\)[A-Za-z0-9/][A-Za-z0-9+/=]{3,}+|(?<=\\n)[A-Za-z0-9+/=]++")
_PLAIN_RULES = [
    re.compile(pattern)
    for pattern in (
        r"\b((?:sk-|gsk_|xai-|hf_|pplx-|tvly-|hmc_|github_pat_|AIza|[sr]k_test_|whsec_)(?=[\w-]{0,40}\d)[\w-]{20,}+)",
        r"://[^\s:/@]{0,200}:([^\s/]{1,200})@[\w\[]",
        r"\b(?:Bearer|Basic|Token) ((?=[\w.~+/-]{0,60}[\d=])[\w.~+/=-]{16,}+)",
        r"(?i)<(?:password|passphrase|secret|api_?key)>([^<\s]{4,200})</",
        r"(?i)--password (?!-)(\S{0,40}\d\S{0,100})",
    )
]
_SETTING = re.compile(
    r"(?:(?P<password>pass(?:word|wd|phrase)|pwd|(?<=[_.-])pass|mot.de.passe|mdp)"
    r"|secret(?:.?key(?:.?base)?)?|token|(?:api|access|private|auth|account|client|signing|encryption).?key|(?<=[?&])sig)"
    r"(?:\\?[\"'])?\]?(?:: ?str)?(?P<sign>[ \t]{0,40}(?::=|=>|=(?!=)|:)[ \t]{0,40})"
    r"(?:[bru]?\\?(?P<quote>[\"'])(?P<quoted>[^\n]{1,4096}?)\\?(?P=quote)|(?P<bare>[^\s\"'`;&,<]{1,4096}+))",
    re.IGNORECASE,
)
_STANDS_FOR_ONE = re.compile(
    r"[$%]?[{(<\[].*|\$[A-Za-z_]+|%\w|[A-Z]+(?:_[A-Z]+)+|(?i:[x*.…_-]+|str(?:ing)?|bytes|text|none|null|nil|true|false"
    r"|undefined|number|boolean|required|optional|any"
    r"|[a-z_ .:-]*(?:password|passwd|secret|token|mot de passe)[a-z_ .:!-]*)"
)
_CODE = re.compile(r".*[(\[].*|[A-Za-z_]\w*(?:(?:\.|->|::)[A-Za-z_]\w*)+\)*|[a-z]+(?:_[a-z]+\d?)+\)*|[A-Za-z]+\)+|/.*")
_SETTINGS_FILE = re.compile(r"\.(?:ini|cfg|conf|cnf|properties|env|ya?ml)$", re.IGNORECASE)


def find_secrets(text: str, name: str = "", known: Iterable[str] = ()) -> list[Place]:
    """Where they are, in order. None spans a line. `name` is the file's, and `known` are the user's own keys."""
    found = [
        *(one.span() for key in known for one in re.finditer(re.escape(key), text)),
        *(one.span(1) for rule in _PLAIN_RULES for one in rule.finditer(text) if not _STANDS_FOR_ONE.fullmatch(one[1])),
        *_in_private_keys(text),
        *_in_settings(text, bool(_SETTINGS_FILE.search(name))),
        *_of_issuers(text),
    ]
    places: list[Place] = []
    for start, end in sorted(found):
        if places and start <= places[-1][1]:
            places[-1] = places[-1][0], max(end, places[-1][1])
        else:
            places.append((start, end))
    return places


def masked(text: str, places: Iterable[Place]) -> str:
    kept, at = [], 0
    for start, end in places:
        kept.append(text[at:start])
        at = end
    return MASK.join([*kept, text[at:]])


def _in_private_keys(text: str) -> Iterator[Place]:
    for block in _PRIVATE_KEY.finditer(text):
        if "BEGIN" not in text[max(0, block.start() - 30) : block.start()]:
            continue
        runs = list(_BASE64.finditer(text, block.start(1), min(block.end(1), block.start(1) + 4 * _LONGEST_SECRET)))
        long = [rank for rank, run in enumerate(runs) if len(run[0]) >= 40]
        # Its last line is shorter.
        yield from (run.span() for run in (runs[long[0] : long[-1] + 2] if long else ()))


def _in_settings(text: str, settings_file: bool) -> Iterator[Place]:
    for found in _SETTING.finditer(text):
        group = "quoted" if found["quoted"] else "bare"
        value = found[group]
        if _STANDS_FOR_ONE.fullmatch(value) or value[0] in "\"'" or (found["bare"] and _CODE.fullmatch(value)):
            continue
        random = len(value) >= 8 and " " not in value and re.search(r"\d|[a-z][A-Z]{2}", value) and not value.isdigit()
        ends_its_line = text[found.end() : found.end() + 1] in ("", "\n", "\r", ";")
        as_a_setting = ends_its_line and (settings_file or found["sign"].strip() == ":" or found["sign"] == "=")
        if random or (found["password"] and len(value) >= 4 and (found["quoted"] or as_a_setting)):
            yield found.span(group)


def _of_issuers(text: str) -> Iterator[Place]:
    """The rules are tried only around long words, which keeps a large text quick."""
    for word in _LONG_WORD.finditer(text):
        if (word[0].isalpha() and word[0].islower()) or not re.search(r"\d|[A-Z]{3}", word[0]):
            continue
        start = max(0, word.start() - _AROUND)
        around = text[start : min(word.end() + _AROUND, start + _LONGEST_SECRET)]
        for found in (one for rule in _issuers_rules() for one in rule.finditer(around)):
            longest = max(range(1, len(found.groups()) + 1), key=lambda group: len(found[group] or ""), default=0)
            first, last = found.span(longest if len(found[longest] or "") >= 16 else 0)
            rest = _REST_OF_WORD.match(text, start + last)
            inside_a_word = start + first > 0 and text[start + first - 1].isalnum()
            if rest and not inside_a_word and "\n" not in around[first:last]:
                yield start + first, rest.end()


@cache
def _issuers_rules() -> list[re.Pattern[str]]:
    from detect_secrets.core.plugins.util import get_mapping_from_secret_type_to_class

    every: dict[str, type] = get_mapping_from_secret_type_to_class()
    detectors = [one for one in every.values() if one.__name__ not in _UNUSED_DETECTORS]
    return [rule for detector in detectors for rule in getattr(detector, "denylist", ())]
