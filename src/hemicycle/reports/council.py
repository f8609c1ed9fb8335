"""What a council adds to a report: its route, its dossier and the ranks of its opinions."""

import re

from hemicycle.core.debate import Debate
from hemicycle.core.details import CouncilDetails, Details, Dossier, Rank, Route
from hemicycle.reports.chapter import Chapter, filled
from hemicycle.reports.quotes import Finding, Quoter
from hemicycle.reports.roster import Roster
from hemicycle.reports.safe import inert_line
from hemicycle.reports.voice import Voice


def chapters(debate: Debate, details: CouncilDetails) -> list[Chapter]:
    voice, roster, found = Voice.of(debate), Roster(debate.participants), []
    if route := details.route:
        lines = [route_line(route, voice), inert_line(route.reason)]
        found.append(Chapter("route", voice.say("route"), list(filter(None, lines))))
    if details.dossier:
        found.append(_dossier(details.dossier, voice, Quoter.of(debate)))
    if details.ranks:
        found.append(_ranks(details, voice, roster))
    return found


def heard_alone(details: Details) -> bool:
    """Whether a council took the question for trivial, so that one opinion is the verdict and no chair sat."""
    return details.protocol == "council" and details.route is not None and details.route.level == "trivial"


def route_line(route: Route, voice: Voice) -> str:
    traits = [voice.say(f"route_{name}") for name in ("legal", "sensitive", "sources_needed") if getattr(route, name)]
    return voice.say(f"route_by_{route.decided_by}", route=", ".join([voice.say(f"level_{route.level}"), *traits]))


def dossier_line(dossier: Dossier, voice: Voice) -> str:
    counts = {"rejected_fact": len(dossier.rejected), "gap": len(dossier.gaps)}
    parts = [voice.count("fact", len(dossier.facts)) if dossier.facts else voice.say("no_fact")]
    return ", ".join([*parts, *(voice.count(thing, count) for thing, count in counts.items() if count)]) + "."


def telling(details: CouncilDetails) -> bool:
    """Whether the ranks say anything. Nobody ranks their own card, so two cards both come first."""
    return len(details.ranks) != 2 or details.ranks[0].mean_rank != details.ranks[1].mean_rank


def ranks_line(details: CouncilDetails, voice: Voice, roster: Roster) -> str:
    ranked = (f"{roster.name(rank.participant_id)} {_mean(rank, voice)}" for rank in _best_first(details))
    return voice.say("ranked", ranks=voice.say("list_mark").join(ranked))


def review_in_words(review: str, voice: Voice, roster: Roster) -> str:
    """A review knows the opinions only by letter, as in "A > C", then "- C: its weak point"."""
    names = {roster.letter(seat.id): roster.name(seat.id) for seat in roster.seats}

    def ranking(found: re.Match[str]) -> str:
        return voice.say("ranking", seats=", ".join(names.get(letter, letter) for letter in found[0].split(" > ")))

    def weakness(found: re.Match[str]) -> str:
        return f"- {voice.say('pair', name=names.get(found[1], found[1]), value='')}"

    return re.sub(r"(?m)^- ([A-Z]): ", weakness, re.sub(r"\A[A-Z](?: > [A-Z])*(?=\n|\Z)", ranking, review))


def _dossier(dossier: Dossier, voice: Voice, quoter: Quoter) -> Chapter:
    groups = {
        "": [quoter.finding(fact) for fact in dossier.facts],
        voice.say("rejected_facts"): [quoter.finding(fact) for fact in dossier.rejected],
        voice.say("gaps"): [Finding(inert_line(gap)) for gap in dossier.gaps],
    }
    return Chapter("dossier", voice.say("phase_dossier"), [dossier_line(dossier, voice)], filled(groups))


def _ranks(details: CouncilDetails, voice: Voice, roster: Roster) -> Chapter:
    cards = {card.participant_id: card for card in details.cards}
    rows = [[voice.say(key) for key in ("opinion", "answer", "mean_rank", "reviews")]]
    for rank in _best_first(details):
        card = cards.get(rank.participant_id)
        answer = inert_line(card.answer) if card else "–"
        rows.append([roster.name(rank.participant_id), answer, _mean(rank, voice), str(rank.reviews)])
    lines = [voice.say("ranks_mean" if telling(details) else "ranks_of_two")]
    if pair := [card.participant_id for card in details.cards if card.label in details.diverging]:
        lines.append(voice.say("diverging", seats=roster.names(pair)))
    return Chapter("ranks", voice.say("ranks"), lines, table=rows)


def _best_first(details: CouncilDetails) -> list[Rank]:
    return sorted(details.ranks, key=lambda rank: (not rank.reviews, rank.mean_rank))


def _mean(rank: Rank, voice: Voice) -> str:
    return voice.number(rank.mean_rank, 1) if rank.reviews else "–"
