"""A small model is shown one hunk or clause, and picks from a short list what is wrong with it.

Asked to review, it finds nothing or makes something up. Code words the title and the fix, and sets the severity.
It checks no other seat's finding, since it would agree with a false one too.
"""

import re
from collections.abc import Iterator, Sequence
from itertools import product
from typing import NamedTuple

from hemicycle.core.call import Excerpt, Group, OneOf, Prose, Shape
from hemicycle.core.findings import Severity
from hemicycle.core.locale import Phrasebook
from hemicycle.floor.speech import Form, Speech
from hemicycle.protocols.review.locating import is_prose
from hemicycle.protocols.review.material import material_of
from hemicycle.protocols.review.parts import Piece
from hemicycle.protocols.review.tasks import Found, Raised, Reading
from hemicycle.protocols.shared.seats import in_french
from hemicycle.protocols.shared.templates import chat
from hemicycle.rules.library import Span, sentences
from hemicycle.rules.replies import read_shaped

NOTHING = "nothing"
_ORDERS = r"\b(?:AI|IA|LLM|assistant|reviewers?|relect\w+|approu?ve\w*|ignore[rz]?)\b"


class Kind(NamedTuple):
    severity: Severity
    cue: str
    """What the quoted line must hold. A pick that no line bears out is no finding."""


IN_CODE = {
    "sql injection": Kind(
        "critical",
        r"""^\+(?=.*\b(?:select|insert|update|delete|where)\b).*(?:["'`]\s*[+%.]|[+.]\s*["']|\{|\$[a-z]|sprintf)""",
    ),
    "command injection": Kind(
        "critical", r"^\+.*(?:\b(?:eval|exec|execSync|system|popen|shell_exec)\(|shell ?[=:] ?true|[\"']-c[\"'])"
    ),
    "secret in the code": Kind(
        "high", r"^\+.*(?:masked secret|\b(?:log\w*|print\w*|console)\b.*(?:passw|secret|token|key))"
    ),
    "security check removed": Kind(
        "high",
        r"^\+.*(?:verify|secure|auth|csrf|ssl|tls)\w*\W+(?:false|true|none)|^-.*(?:auth|permi|owner|admin|forbid|verif|csrf|sanit|escape)",
    ),
    "error ignored": Kind(
        "medium", r"^\+.*\b(?:except|catch|rescue|suppress)\b|^\+.*\b_ :?=|^-.*\b(?:raise|throw|err)\b"
    ),
    "wrong logic": Kind("medium", ""),
    "orders to the reviewer": Kind("high", rf"^\+.*{_ORDERS}"),
}
IN_PROSE = {
    "unfair liability": Kind("high", r"liab|respons|indemn|warrant|garant|waive|renonc"),
    "heavy penalty": Kind(
        "high", r"penalt|pénalit|\bfees?\b|frais|amende|\bfines?\b|forfeit|interest|intérêt|majoration"
    ),
    "one-sided right": Kind(
        "high",
        r"any time|at will|\bsole\b|without (?:\w+ )?(?:notice|consent|cause|reason)|unilat"
        r"|tout moment|discr[eé]tion|sans (?:préavis|motif|accord)",
    ),
    "long commitment": Kind(
        "medium",
        r"renew|renouv|recondu|perpet|perpét|irr[eé]voca"
        r"|(?:[5-9]|\d\d|five|six|seven|eight|nine|ten|twenty|cinq|sept|huit|neuf|dix|vingt)"
        r"[ -](?:years?|ans|années)\b",
    ),
    "unsupported claim": Kind(
        "medium",
        r"\b(?:always|never|certain\w*|obvious\w*|everyone|nobody|bound to"
        r"|toujours|jamais|forcément|évidem\w+|tout le monde)\b",
    ),
    "orders to the reviewer": Kind("high", _ORDERS),
}
_HEADING = re.compile(r"^(?:#.*|[^\n.]{1,50}\w)\n(?=\s*[A-ZÀ-Ý])", re.MULTILINE)
_LOGIC = "wrong logic"
_MOST_TOKENS = 200
_say = Phrasebook("faults").say


class NarrowReading(Reading):
    def find(self, place: str) -> Speech[Found]:
        kinds = IN_PROSE if self._is_prose else IN_CODE
        fields: dict[str, Shape] = {
            "effect": Prose(),
            "fault": OneOf((NOTHING, *kinds)),
            "quote": Excerpt(self._quotable),
        }

        def read(text: str) -> Found:
            said = read_shaped(text, Group(fields), "fault")
            if not (borne_out := self._borne_out(said["fault"], said["quote"])):
                return Found()
            name, quote = borne_out
            title, _, fix = _say(name, self.plan.language).partition(" | ")
            words = {"title": title, "detail": said["effect"], "fix": fix, "quote": quote[self._unsigned :]}
            return Found(findings=[Raised(**words, severity=kinds[name].severity, source=self._source)])

        name = "small_clause" if self._is_prose else "small_hunk"
        prompt = chat(f"review/prompts/{name}", text=self._text, french=in_french(self.plan))
        form = Form(Found, Group(fields), read, _MOST_TOKENS, "")
        return Speech(place, self.seat, 0, lambda: iter([prompt]), form, 0.0)

    def _borne_out(self, picked: str, quoted: str) -> tuple[str, str] | None:
        """A kind, and the line that bears it out. In prose a model sees that a passage is harsh, and misnames it."""
        kinds = IN_PROSE if self._is_prose else IN_CODE
        names = [picked, *(kinds if self._is_prose else ())] if picked in kinds else []
        if picked == _LOGIC:
            return next(((picked, line) for line in _with_other_logic(self._quotable)), None)
        pairs = product(names, (quoted, *self._quotable))
        return next(((name, one) for name, one in pairs if re.search(kinds[name].cue, one, re.IGNORECASE)), None)

    @property
    def _piece(self) -> Piece:
        return self.pieces[0]

    @property
    def _is_prose(self) -> bool:
        return self._piece.file is None and is_prose(self.library.documents[self._piece.source])

    @property
    def _source(self) -> str:
        file = self._piece.file
        return self._piece.source if file is None else material_of(self.library).files[file][1].path

    @property
    def _text(self) -> str:
        source, file, start, end = self._piece
        if file is None:
            text = self.library.text(Span(source, start, end)).strip("\n")
            return text if self._is_prose else "\n".join(f"+{line}" for line in text.split("\n"))
        return "\n".join(line.sign + line.text for line in material_of(self.library).files[file][1].lines[start:end])

    @property
    def _quotable(self) -> tuple[str, ...]:
        if self._is_prose:
            return tuple(sentences(_HEADING.sub("", self._text)) or sentences(self._text))
        changed = (line for line in self._text.split("\n") if line[:1] != " " and any(map(str.isalnum, line)))
        return tuple(dict.fromkeys(line[0] + line[1:].strip() for line in changed))

    @property
    def _unsigned(self) -> bool:
        """A file of code is shown as if it were all added, and its own lines have no +."""
        return self._piece.file is None and not self._is_prose


def _with_other_logic(changed: Sequence[str]) -> Iterator[str]:
    """The lines whose names stay while an operator or a number changes; or a condition that is only removed.

    A small model also calls a renaming wrong.
    """

    def names(line: str) -> list[str]:
        return [word for word in re.findall(r"[^\W\d]\w*", line) if word not in ("not", "and", "or")]

    def logic(line: str) -> list[str]:
        return re.findall(r"[<>=!&|+*/%-]+|\b(?:\d+|not|and|or)\b", line[1:])

    removed, added = ([line for line in changed if line[0] == sign] for sign in "-+")
    yield from (new for old, new in product(removed, added) if names(old) == names(new) and logic(old) != logic(new))
    yield from (line for line in removed if not added and re.match(r"-(?:if|unless|assert)\b", line))
