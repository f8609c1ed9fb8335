"""Finds keys, tokens and passwords in a text. Nothing is verified, since that would send them somewhere.

Issuers' formats are the rules of detect-secrets. The rules here add what it lacks: where a value ends, settings
without quotes, the body of a private key, and the keys of model providers.
"""

import re
from bisect import bisect_right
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
# A hunk may show the middle or the end of a key, without its first line.
_KEY_IN_A_HUNK = re.compile(
    r"^(?:@@ .* @@|[+ -]) *+((?=.*[a-z])(?=.*[G-Z])[A-Za-z0-9+/]{64}(?:[A-Za-z0-9+/]{6})?$"
    r"|[A-Za-z0-9+/=]{4,70}(?=\n[+ -] *-----END [A-Z ]*PRIVATE KEY))",
    re.MULTILINE,
)
_NAME = (
    r"(?:(?P<password>pass(?:word|wd|phrase)|pwd|(?:db|smtp|mail|ftp|user|admin|redis|auth)[_.-]pass|mot.de.passe|mdp)"
    r"|secret(?:.?key(?:.?base)?)?|token|(?:api|access|private|auth|account|client|signing|encryption).?key"
    r"|(?<=[?&])sig|(?P<key>(?<=_)key))"
    r"(?:_(?:prod|production|dev|staging|test|live|old|new|\d+))?"
)
_IN_QUOTES = r"[bru]?(?P<escape>\\?)(?P<quote>[\"'])(?P<quoted>[^\n]{1,4096}?)\\?(?P=quote)"
_PLAIN_RULES = [
    re.compile(pattern)
    for pattern in (
        r"\b((?:sk-|gsk_|xai-|hf_|pplx-|tvly-|hmc_|github_pat_|AIza|[sr]k_test_|whsec_)(?=[\w-]{0,40}\d)[\w-]{20,}+)",
        r"://[^\s:/@]{0,200}:(?!\d+/)([^\s\"']{1,200})@[\w\[]",
        r"\b(?:Bearer|Basic|Token) ((?=[\w.~+/-]{0,60}[\d=])[\w.~+/=-]{16,}+)",
        r"(?i)<(?:password|passphrase|secret|api_?key)>([^<\s]{4,200})</",
        r"--password (?!-)(\S{0,40}\d\S{0,100})",
        r"\bcurl [^\n]{0,200}?(?:-u|--user) [\"']?[^\s:]{1,100}:([^\s\"']{1,200})",
        r"(?i)\b(?:with password|identified by) '([^'\n]{1,200})'",
        r"(?:PASSWORD|SECRET|TOKEN|KEY)\w{0,20}[=:] ?\$\{\w{1,60}:-([^}\s]{4,200})\}",
    )
]
_SETTING = re.compile(
    rf"{_NAME}(?:\\?[\"'])?\]?(?:: ?str(?:ing)?)?"
    r"(?P<sign>[ \t]{0,40}(?::=|=>|=(?!=)|:)[ \t]{0,40}|(?<=[\"']), ?(?=[\"'])|\r?\n[+ -]{1,40}value: | )"
    rf"(?:{_IN_QUOTES}|(?P<bare>[^\s\"'`;&,<]{{1,4096}}+))",
    re.IGNORECASE,
)
_BEGINS_A_LINE = re.compile(r"[+ \t-]*(?:export |ENV |name: )?(?P<name>[\w.-]*)")
_TAKES_A_DEFAULT = re.compile(r"\b(?:getenv|environ\.get|ENV\.fetch|env|define)\([\"']\w*$")
_WHOLE_VALUE = re.compile(r"(\S+)[ \t]*(?:#[^\n]*)?\r?$", re.MULTILINE)
_STANDS_FOR_ONE = re.compile(
    r"[$%]?[{(<\[].*|\$[A-Za-z_]+|%\w|[A-Z]+(?:_[A-Z]+)+|(?i:[x*.…_-]+|str(?:ing)?|bytes|text|none|null|nil|true|false"
    r"|undefined|number|boolean|required|optional|any|password:?|mot de passe)"
    r"|(?:[a-z]+[_ .-])*(?:password|passwd|secret|token)(?:[_ .-][a-z]+)*|[A-Z][a-z]+ .*|~?(?:/[a-z0-9_.-]+)+/?"
)
_CODE = re.compile(r".*[(\[].*|[A-Za-z_]\w*(?:(?:[?!]?\.|->|::)[A-Za-z_]\w*)+\)*|[a-z]+(?:_[a-z]+\d?)+\)*|[A-Za-z]+\)+")
_SETTINGS_FILE = re.compile(r"\.(?:ini|cfg|conf|cnf|properties|env|ya?ml)(?:\.\w+)?(?:\s|$)", re.IGNORECASE)
_FILE_OF_A_DIFF = re.compile(r"^\+\+\+ (.*)", re.MULTILINE)


def find_secrets(text: str, name: str = "", known: Iterable[str] = ()) -> list[Place]:
    """Where they are, in order. None spans a line. `name` is the file's, and `known` are the user's own keys."""
    found = [
        *(one.span() for key in known for one in re.finditer(re.escape(key), text)),
        *(one.span(1) for rule in _PLAIN_RULES for one in rule.finditer(text) if not _STANDS_FOR_ONE.fullmatch(one[1])),
        *_in_private_keys(text),
        *(one.span(1) for one in (_KEY_IN_A_HUNK.finditer(text) if "\n@@ " in text else ())),
        *_in_settings(text, name),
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


def _in_settings(text: str, name: str) -> Iterator[Place]:
    files = [(0, name), *((found.start(), found[1]) for found in _FILE_OF_A_DIFF.finditer(text))]
    for found in _SETTING.finditer(text):
        file = files[bisect_right(files, found.start(), key=lambda one: one[0]) - 1][1]
        before = text[max(0, found.start() - _AROUND) : found.start()].rpartition("\n")[2]
        if (place := _value_of(found, before, bool(_SETTINGS_FILE.search(file)))) is None:
            continue
        value = text[place[0] : place[1]]
        random = " " not in value and not value.isdigit() and re.search(r"\d|[a-z][A-Z]{2}", value)
        least = 4 if found["password"] else 24 if found["key"] else 8
        if len(value) >= least and (random or found["password"]) and not _STANDS_FOR_ONE.fullmatch(value):
            yield place


def _value_of(found: re.Match[str], before: str, settings_file: bool) -> Place | None:
    """Where the value is, unless it is code. `before` is what precedes the telling word on its line."""
    sign, line = found["sign"], _BEGINS_A_LINE.fullmatch(before)
    if (sign == " " and not (line and "ENV " in before)) or ("," in sign and not _TAKES_A_DEFAULT.search(before)):
        return None
    if found["quoted"]:
        # In `input("Password: "); run("x")`, the first quotation mark closes a string.
        opened = (before + found.string[found.start() : found.start("quote")]).count(found["quote"]) % 2
        closes = opened and not found["escape"] and not found["quoted"][0].isalnum()
        return None if closes or found["quoted"][0] in "\"'" else found.span("quoted")
    whole = _WHOLE_VALUE.match(found.string, found.start("bare"), found.start("bare") + _LONGEST_SECRET)
    variable = (
        line and sign in ("=", " ") and (line["name"] + found.string[found.start() : found.start("sign")]).isupper()
    )
    if whole and line and (settings_file or variable or "value:" in sign):
        return whole.span(1)
    as_a_setting = sign.strip() == ":" or sign == "="
    ended = found.string[found.end() : found.end() + 1] == ";" or (whole and whole.end(1) == found.end())
    if _CODE.fullmatch(found["bare"]) or not ((as_a_setting and ended) or re.search(r"\d", found["bare"])):
        return None
    return found.span("bare")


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
