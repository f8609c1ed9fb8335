"""What research adds to a report: its passes, and its claims with the fact-checker's labels."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import cast

from hemicycle.core.blocks import Block, Finding, Findings, Lines, Quoter, Roster, Section, ShownTurn, grouped, listed
from hemicycle.core.debate import Debate, Estimate, Phase, Turn
from hemicycle.core.details import Claim, Details, Label, Pass, ResearchDetails
from hemicycle.core.locale import Locale
from hemicycle.core.text import inert_line
from hemicycle.protocols.base import Decision, Display
from hemicycle.protocols.research.claims import refuted, standing
from hemicycle.rules.fidelity import asserts

_MOST_CLAIMS = 5
_LABELS: tuple[Label | None, ...] = ("CONFIRMED", "STATED", "UNCERTAIN", "REFUTED", None)


class ResearchDisplay(Display):
    longest_run = "every pass"

    def decision(self, debate: Debate, locale: Locale) -> Decision:
        details = cast(ResearchDetails, debate.details)
        return Decision(
            _approval(details, locale), listed(locale, passes=pass_lines(debate, details, locale)), with_vote=False
        )

    def sections(self, debate: Debate, locale: Locale) -> list[Section]:
        details = cast(ResearchDetails, debate.details)
        steps = {
            locale.say("tasks"): [Finding(inert_line(task)) for task in details.tasks],
            locale.say("critiques"): [_critique(held, details, locale) for held in details.passes],
        }
        method = [Section("method", locale.say("method"), blocks)] if (blocks := grouped(steps)) else []
        doubts = [inert_line(held.critique) for held in details.passes[-1:] if debate.verdict and not held.approved]
        objection = listed(locale, dissent=[doubt and locale.say("critic_objects", critique=doubt) for doubt in doubts])
        return [*objection, *_with_claims(debate, locale, grouped), *method]

    def brief_sections(self, debate: Debate, locale: Locale) -> list[Section]:
        return _with_claims(debate, locale, _chief_claims)

    def turn(self, shown: ShownTurn, turn: Turn, debate: Debate, locale: Locale) -> ShownTurn:
        # A fact-checker's reason is given beside its claim, and means nothing away from it.
        claims = cast(ResearchDetails, debate.details).claims
        if any(inert_line(shown.analysis) == inert_line(claim.reason) for claim in claims):
            return replace(shown, analysis="")
        refuted = self.refuted_in(shown.analysis, debate)
        return replace(shown, alerts=[locale.say("states_refuted", claim=claim) for claim in refuted])

    def refuted_in(self, text: str, debate: Debate) -> list[str]:
        """A turn or a note may well state one, if it came before the check."""
        fallen = refuted(cast(ResearchDetails, debate.details).claims)
        return [claim for claim in dict.fromkeys(fallen) if claim in text or asserts(text, claim)]

    def stages(self, details: Details) -> list[Phase]:
        checking: list[Phase] = ["fact_check"] if cast(ResearchDetails, details).fact_check else []
        return ["planning", "research", *checking, "analysis", "critique", "verdict"]

    def progress_lines(
        self, before: Details, after: Details, locale: Locale, roster: Roster
    ) -> Iterator[tuple[str, bool]]:
        return _news(cast(ResearchDetails, before), cast(ResearchDetails, after), locale)

    def course(self, estimate: Estimate, locale: Locale) -> tuple[str, str]:
        return "Protocol", f"research, at most {locale.count('pass', estimate.max_rounds)}"


def _with_claims(
    debate: Debate, locale: Locale, shown: Callable[[Mapping[str, list[Finding]]], list[Block]]
) -> list[Section]:
    claims = cast(ResearchDetails, debate.details).claims
    blocks = [Lines([claims_line(claims, locale)]), *shown(_claims(claims, locale, Quoter.of(debate, locale)))]
    return [Section("claims", locale.say("claims"), blocks)] if claims else []


def _chief_claims(groups: Mapping[str, list[Finding]]) -> list[Block]:
    """The first that the fact-checker took up, then every refuted one, each with its main quote."""
    every = [replace(claim, quotes=claim.quotes[:1]) for claims in groups.values() for claim in claims]
    refuted = [claim for claim in every if claim.tone == "refuted"]
    others = [claim for claim in every if claim.tone != "refuted"]
    chief = [claim for claim in others if claim.tone] or others
    return [Findings([*(replace(claim, lines=[]) for claim in chief[:_MOST_CLAIMS]), *refuted])]


def _news(before: ResearchDetails, after: ResearchDetails, locale: Locale) -> Iterator[tuple[str, bool]]:
    """Claims are only counted, since any of them may yet be refuted."""
    for task in after.tasks:
        if task not in before.tasks:
            yield locale.say("task", text=task), False
    if after.claims and after.claims != before.claims:
        labelled = any(claim.label for claim in after.claims)
        count = f"{locale.count('claim', len(after.claims))}."
        yield claims_line(after.claims, locale) if labelled else count, False
    for claim in refuted(after.claims):
        if claim not in refuted(before.claims):
            yield locale.say("states_refuted", claim=claim), True
    for held in after.passes[len(before.passes) :]:
        said = ruling(held, after, locale)
        yield said[:1].upper() + said[1:], False


def _approval(details: ResearchDetails, locale: Locale) -> str:
    """Whether the critic approved, and whether any claim fell."""
    parts = [locale.say("critic_approved" if details.approved else "critic_not_approved")]
    if fallen := refuted(details.claims):
        parts.append(locale.count("refuted_claim", len(fallen)))
    if not details.fact_check:
        parts.append(locale.say("no_fact_check"))
    return " ".join(parts)


def pass_lines(debate: Debate, details: ResearchDetails, locale: Locale) -> list[str]:
    lines = [pass_line(held, details, locale) for held in details.passes]
    if debate.stop_reason in ("max_passes", "budget", "deadline"):
        lines.append(locale.say(f"stop_{debate.stop_reason}", when=locale.count("pass", details.max_passes)))
    return lines


def pass_line(held: Pass, details: ResearchDetails, locale: Locale) -> str:
    return locale.say("pair", name=locale.say("pass", number=held.number), value=ruling(held, details, locale))


def ruling(held: Pass, details: ResearchDetails, locale: Locale) -> str:
    word = locale.say("approved" if held.approved else "not_approved")
    if held.score is None:
        return f"{word}."
    return locale.say("scored", ruling=word, score=locale.figure(held.score), needed=locale.figure(details.pass_score))


def claims_line(claims: Sequence[Claim], locale: Locale) -> str:
    counts = Counter(claim.label for claim in claims)
    parts = (locale.count(_tone(label), counts[label]) for label in _LABELS if counts[label])
    return locale.say("pair", name=locale.count("claim", len(claims)), value=", ".join(parts)) + "."


def _tone(label: str | None) -> str:
    return (label or "unchecked").lower()


def _claims(claims: Sequence[Claim], locale: Locale, quoter: Quoter) -> dict[str, list[Finding]]:
    """Refuted claims, and those that fall with them, never share a list with the findings."""
    stand = standing(claims)
    ordered = sorted(claims, key=lambda claim: _LABELS.index(claim.label))
    return {
        "": [_standing(claim, locale, quoter) for claim in ordered if claim in stand],
        locale.say("refuted_claims"): [
            _fallen(claim, locale, quoter)
            for claim in sorted(claims, key=lambda claim: claim.label != "REFUTED")
            if claim not in stand
        ],
    }


def _standing(claim: Claim, locale: Locale, quoter: Quoter) -> Finding:
    quotes = quoter.quotes([claim.check, claim.evidence], claim.statement)
    label, tone = locale.say(f"label_{_tone(claim.label)}"), (claim.label or "").lower()
    return Finding(inert_line(claim.statement), quotes, label, tone, _reason(claim))


def _fallen(claim: Claim, locale: Locale, quoter: Quoter) -> Finding:
    if claim.label != "REFUTED":
        lines = [locale.say("falls_with_refuted")]
        return Finding(inert_line(claim.statement), [], locale.say("label_set_aside"), "refuted", lines)
    sides = ((claim.check, "refuting_quote"), (claim.evidence, "refuted_quote"))
    quotes = [quoter.quote(cited, locale.say(key)) for cited, key in sides if cited]
    return Finding(inert_line(claim.statement), quotes, locale.say("label_refuted"), "refuted", _reason(claim))


def _reason(claim: Claim) -> list[str]:
    return list(filter(None, [inert_line(claim.reason)]))


def _critique(held: Pass, details: ResearchDetails, locale: Locale) -> Finding:
    asked = (locale.say("instruction", text=text) for text in held.instructions if text.strip())
    return Finding(pass_line(held, details, locale), lines=list(filter(None, [inert_line(held.critique), *asked])))
