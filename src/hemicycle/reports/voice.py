"""Fixed text, numbers and money, as a debate's language writes them."""

import re
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from hemicycle.core.debate import Debate, Phase, Usage
from hemicycle.core.phrases import Phrasebook
from hemicycle.core.request import Protocol
from hemicycle.reports.safe import inert_line
from hemicycle.rules.money import dollars

_PHRASES = Phrasebook(Path(__file__).parent / "wording")


def sentence(text: str) -> str:
    """With a capital, unless it opens on a name, a path or an address, which must stay as it is typed."""
    return text[0].upper() + text[1:] if re.match(r"[^\W\d_]+(?:[ ,'’]|\.?$)", text) else text


@dataclass(frozen=True)
class Voice:
    language: str | None = None
    protocol: Protocol = "debate"

    @classmethod
    def of(cls, debate: Debate) -> "Voice":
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
