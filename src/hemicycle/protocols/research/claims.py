"""The rules that say which claims stand."""

from collections.abc import Container, Sequence

from hemicycle.core.details import Claim, Label
from hemicycle.core.source import Evidence, Fact
from hemicycle.rules.fidelity import asserts, bears_on


def label_of(claim: Claim, said: Label, quote: Evidence | None, attached: Container[str], *, small: bool) -> Label:
    """A claim is confirmed or refuted only on a checked quote, and never refuted by its own words.

    One that rests only on the source that it came from, or only on one `attached` file, is STATED.
    A `small` checker refutes true claims with sentences on another matter.
    """
    if not (quote and quote.verified) or (small and not bears_on(quote.quote, claim.statement)):
        return "UNCERTAIN"
    origin = claim.evidence.source if claim.evidence and claim.checked else None
    if said == "CONFIRMED" and (quote.source == origin or (origin is None and quote.source in attached)):
        return "STATED"
    return "UNCERTAIN" if said == "REFUTED" and quote.quote == claim.statement else said


def refuted(claims: Sequence[Claim]) -> list[str]:
    return [claim.statement for claim in claims if claim.label == "REFUTED"]


def standing(claims: Sequence[Claim]) -> list[Claim]:
    """Without those refuted, nor those that say the same again or rest on the same quote, unless checked."""
    fallen = [claim for claim in claims if claim.label == "REFUTED"]

    def repeats(claim: Claim) -> bool:
        return any(
            asserts(claim.statement, other.statement) or (claim.evidence and claim.evidence == other.evidence)
            for other in fallen
        )

    upheld = ("CONFIRMED", "STATED")
    return [claim for claim in claims if claim.label in upheld or (claim not in fallen and not repeats(claim))]


def corrections(claims: Sequence[Claim]) -> list[Fact]:
    """The quotes that refuted claims, which take their place."""
    return [
        Fact(statement=claim.check.quote, evidence=claim.check)
        for claim in claims
        if claim.label == "REFUTED" and claim.check and not asserts(claim.check.quote, claim.statement)
    ]
