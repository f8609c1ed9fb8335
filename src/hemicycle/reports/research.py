"""What research adds to a report: its passes, and its claims with the fact-checker's labels."""

from collections import Counter
from collections.abc import Sequence

from hemicycle.core.debate import Debate
from hemicycle.core.details import Claim, Label, Pass, ResearchDetails
from hemicycle.reports.chapter import Chapter, filled
from hemicycle.reports.quotes import Finding, Quoter
from hemicycle.reports.safe import inert_line
from hemicycle.reports.voice import Voice
from hemicycle.rules import claims as claim_rules
from hemicycle.rules.fidelity import asserts

_LABELS: tuple[Label | None, ...] = ("CONFIRMED", "STATED", "UNCERTAIN", "REFUTED", None)


def chapters(debate: Debate, details: ResearchDetails) -> list[Chapter]:
    voice, found = Voice.of(debate), []
    if details.claims:
        groups = _claims(details.claims, voice, Quoter.of(debate))
        found.append(Chapter("claims", voice.say("claims"), [claims_line(details.claims, voice)], groups))
    steps = {
        voice.say("tasks"): [Finding(inert_line(task)) for task in details.tasks],
        voice.say("critiques"): [_critique(held, details, voice) for held in details.passes],
    }
    if groups := filled(steps):
        found.append(Chapter("method", voice.say("method"), groups=groups))
    return found


def standing(details: ResearchDetails, voice: Voice) -> str:
    """Whether the critic approved, and whether any claim fell."""
    parts = [voice.say("critic_approved" if details.approved else "critic_not_approved")]
    if refuted := claim_rules.refuted(details.claims):
        parts.append(voice.count("refuted_claim", len(refuted)))
    if not details.fact_check:
        parts.append(voice.say("no_fact_check"))
    return " ".join(parts)


def pass_lines(debate: Debate, details: ResearchDetails) -> list[str]:
    voice = Voice.of(debate)
    lines = [pass_line(held, details, voice) for held in details.passes]
    if debate.stop_reason in ("max_passes", "budget", "deadline"):
        lines.append(voice.say(f"stop_{debate.stop_reason}", when=voice.count("pass", details.max_passes)))
    return lines


def pass_line(held: Pass, details: ResearchDetails, voice: Voice) -> str:
    return voice.say("pair", name=voice.say("pass", number=held.number), value=ruling(held, details, voice))


def ruling(held: Pass, details: ResearchDetails, voice: Voice) -> str:
    word = voice.say("approved" if held.approved else "not_approved")
    if held.score is None:
        return f"{word}."
    return voice.say("scored", ruling=word, score=voice.figure(held.score), needed=voice.figure(details.pass_score))


def claims_line(claims: Sequence[Claim], voice: Voice) -> str:
    counts = Counter(claim.label for claim in claims)
    parts = (voice.count(_tone(label), counts[label]) for label in _LABELS if counts[label])
    return voice.say("pair", name=voice.count("claim", len(claims)), value=", ".join(parts)) + "."


def refuted_in(text: str, debate: Debate) -> list[str]:
    """The refuted claims that a turn or a note states, as it may well do if it came before the check."""
    refuted = claim_rules.refuted(debate.details.claims) if debate.details.protocol == "research" else []
    return [claim for claim in dict.fromkeys(refuted) if claim in text or asserts(text, claim)]


def _tone(label: str | None) -> str:
    return (label or "unchecked").lower()


def _claims(claims: Sequence[Claim], voice: Voice, quoter: Quoter) -> dict[str, list[Finding]]:
    """Refuted claims, and those that fall with them, never share a list with the findings."""
    stand = claim_rules.standing(claims)
    ordered = sorted(claims, key=lambda claim: _LABELS.index(claim.label))
    return filled(
        {
            "": [_standing(claim, voice, quoter) for claim in ordered if claim in stand],
            voice.say("refuted_claims"): [
                _fallen(claim, voice, quoter)
                for claim in sorted(claims, key=lambda claim: claim.label != "REFUTED")
                if claim not in stand
            ],
        }
    )


def _standing(claim: Claim, voice: Voice, quoter: Quoter) -> Finding:
    quotes = quoter.quotes([claim.check, claim.evidence], claim.statement)
    label, tone = voice.say(f"label_{_tone(claim.label)}"), (claim.label or "").lower()
    return Finding(inert_line(claim.statement), quotes, label, tone, _reason(claim))


def _fallen(claim: Claim, voice: Voice, quoter: Quoter) -> Finding:
    if claim.label != "REFUTED":
        lines = [voice.say("falls_with_refuted")]
        return Finding(inert_line(claim.statement), [], voice.say("label_set_aside"), "refuted", lines)
    sides = ((claim.check, "refuting_quote"), (claim.evidence, "refuted_quote"))
    quotes = [quoter.quote(cited, voice.say(key)) for cited, key in sides if cited]
    return Finding(inert_line(claim.statement), quotes, voice.say("label_refuted"), "refuted", _reason(claim))


def _reason(claim: Claim) -> list[str]:
    return list(filter(None, [inert_line(claim.reason)]))


def _critique(held: Pass, details: ResearchDetails, voice: Voice) -> Finding:
    asked = (voice.say("instruction", text=text) for text in held.instructions if text.strip())
    return Finding(pass_line(held, details, voice), lines=list(filter(None, [inert_line(held.critique), *asked])))
