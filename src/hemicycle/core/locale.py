"""Fixed text, numbers and money in English and French, and the guess of a question's language."""

import re
import tomllib
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from hemicycle.core.debate import Debate, Phase, Usage
from hemicycle.core.request import ProtocolName
from hemicycle.core.text import dollars, inert_line

NAMES = {
    "ar": "Arabic",
    "de": "German",
    "el": "Greek",
    "en": "English",
    "es": "Spanish",
    "fr": "French",
    "he": "Hebrew",
    "hi": "Hindi",
    "it": "Italian",
    "ja": "Japanese",
    "ko": "Korean",
    "nl": "Dutch",
    "pl": "Polish",
    "pt": "Portuguese",
    "ru": "Russian",
    "th": "Thai",
    "tr": "Turkish",
    "uk": "Ukrainian",
    "zh": "Chinese",
}
# Kana come before Han, and Ukrainian's own letters before Cyrillic, since the later script includes them.
_SCRIPTS = (
    ("ja", "\u3040-\u30ff", "\u4e00-\u9fff"),
    ("ko", "\uac00-\ud7af", ""),
    ("zh", "\u4e00-\u9fff", ""),
    ("uk", "іїєґ", "\u0400-\u04ff"),
    ("ru", "ыэъяй", "\u0400-\u04ff"),
    ("ar", "\u0600-\u06ff", ""),
    ("he", "\u0590-\u05ff", ""),
    ("el", "\u0370-\u03ff", ""),
    ("th", "\u0e00-\u0e7f", ""),
    ("hi", "\u0900-\u097f", ""),
)
_COMMON_WORDS = {
    "en": "the is are was should what which who how why when does do of and or to in for with we our it this that be "
    "can would many much a an i my than from on not",
    "fr": "le la les un une des du de est sont faut il elle nous vous je on quel quelle quels quelles que qui quoi "
    "pourquoi comment combien et ou pour avec dans sur ce cette ces notre nos mon ma pas ne au aux en doit peut "
    "mieux vaut l d qu à être plus font a t",
    "es": "el la los las un una es son qué cuál cómo por para con y o de del en que debe debería se no mi más cuántos",
    "de": "der die das ein eine ist sind soll sollte was wie warum welche und oder für mit wir ich nicht von zu in den",
    "it": "il lo la gli le un una è sono che qual quale come perché per con e o di del della in non si deve più",
    "pt": "o a os as um uma é são que qual como por para com e ou de do da em não deve se mais você",
    "nl": "de het een is zijn moet wat welke hoe waarom en voor met wij ik niet van te in",
}
_WORDS = {code: frozenset(words.split()) for code, words in _COMMON_WORDS.items()}


class Phrasebook:
    """The phrases of one table of the files in locales/. Other languages get English."""

    def __init__(self, table: str) -> None:
        self._table = table

    def say(self, key: str, language: str | None, /, **values: object) -> str:
        code = "fr" if (language or "").partition("-")[0] == "fr" else "en"
        return _load(code)[self._table][key].format(**values)


@cache
def _load(code: str) -> dict[str, dict[str, str]]:
    return tomllib.loads((Path(__file__).parent.parent / "locales" / f"{code}.toml").read_text(encoding="utf-8"))


say = Phrasebook("engine").say


_PHRASES = Phrasebook("report")


def sentence(text: str) -> str:
    """With a capital, unless it opens on a name, a path or an address, which must stay as it is typed."""
    return text[0].upper() + text[1:] if re.match(r"[^\W\d_]+(?:[ ,'’]|\.?$)", text) else text


@dataclass(frozen=True)
class Locale:
    language: str | None = None
    protocol: ProtocolName = "debate"

    @classmethod
    def of(cls, debate: Debate) -> "Locale":
        return cls(debate.language, debate.protocol)

    def say(self, key: str, /, **values: object) -> str:
        """A phrase on one line, in the protocol's own wording if it has one. Values are made inert."""
        safe = {name: inert_line(str(value)) for name, value in values.items()}
        with suppress(KeyError):
            return _PHRASES.say(f"{self.protocol}.{key}", self.language, **safe)
        return _PHRASES.say(key, self.language, **safe)

    def number(self, value: float, decimals: int = 0) -> str:
        return self._separated(f"{value:,.{decimals}f}")

    def figure(self, value: float) -> str:
        """Never rounded up to a threshold that it missed."""
        return self._separated(f"{value:g}")

    def count(self, thing: str, amount: int) -> str:
        return self.say(f"{thing}_one" if amount == 1 else f"{thing}_many", count=self.number(amount))

    def money(self, amount: float | None, approximate: bool = False) -> str:
        if amount is None:
            return self.say("unknown")
        exact = self.say("dollars", amount=self._separated(dollars(amount)))
        return self.say("about", amount=exact) if approximate else exact

    def expected_cost(self, usage: Usage) -> str:
        return self.say("expected_cost", price=self.price(usage))

    def price(self, usage: Usage) -> str:
        return self.money(usage.cost_usd, usage.approximate)

    def duration(self, milliseconds: float) -> str:
        seconds = round(milliseconds / 1000)
        if seconds < 60:
            return f"{self.number(milliseconds / 1000, 1 if seconds < 10 else 0)} s"
        minutes, seconds = divmod(seconds, 60)
        return f"{minutes} min {seconds:02} s" if minutes < 60 else f"{minutes // 60} h {minutes % 60:02} min"

    def round_title(self, number: int) -> str:
        return self.say("round", number=number) if number else self.say("opening")

    def phase_title(self, phase: Phase, number: int) -> str:
        if phase in ("opening", "debate"):
            return self.round_title(number)
        return self.say(f"phase_{phase}", number=number)

    def stability(self, score: float, threshold: float) -> str:
        return self.say("stability", score=self.number(score, 2), threshold=self.number(threshold, 2))

    def _separated(self, digits: str) -> str:
        return digits.translate({ord(","): self.say("thousands_mark"), ord("."): self.say("decimal_mark")})


def detect(question: str) -> str | None:
    """The language's code, or None when the text does not say."""
    prose = re.sub(r"```.*?(?:```|$)|`[^`\n]*`|https?://\S+", " ", question.lower(), flags=re.DOTALL)
    # People ask first, and paste other people's text afterwards.
    first = next((part for part in re.split(r"\n\s*\n", prose) if part.strip()), "")
    return _detect(first[:2000]) or _detect(prose[:5000])


def _detect(text: str) -> str | None:
    words = re.findall(r"[a-zà-öø-ÿœ]+", text)
    scores = Counter({code: 2 * sum(word in known for word in words) for code, known in _WORDS.items()})
    for code, own, shared in _SCRIPTS:
        letters = len(re.findall(f"[{own}{shared}]", text))
        if re.search(f"[{own}]", text) and letters > max(len(words), 2 * max(scores.values())):
            return code
    scores["fr"] += len(re.findall(r"[èêëîôûùœ]|é(?:e|\w+s\b)| \?", text))
    (best, top), (_, second) = scores.most_common(2)
    return best if top >= 2 and top > second else None


def name_of(code: str) -> str:
    """How a prompt names a language."""
    name = NAMES.get(code.partition("-")[0])
    if name is None:
        return f"the language whose code is {code}"
    return f"{name} ({code})" if "-" in code else name
