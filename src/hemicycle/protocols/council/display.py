"""What a council adds to a report: its route, its dossier and the ranks of its opinions."""

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import cast

from hemicycle.core.blocks import Finding, Lines, Quoter, Roster, Section, ShownTurn, Table, grouped
from hemicycle.core.debate import Debate, Phase, Turn
from hemicycle.core.details import CouncilDetails, Details, Dossier, Rank, Route
from hemicycle.core.locale import Locale
from hemicycle.core.text import inert_line
from hemicycle.protocols.base import Decision, Display


class CouncilDisplay(Display):
    longest_run = "every step"

    def decision(self, debate: Debate, locale: Locale) -> Decision:
        return Decision() if self.is_judged(debate.details) else Decision(locale.say("heard_alone"), with_vote=False)

    def sections(self, debate: Debate, locale: Locale) -> list[Section]:
        details, found = cast(CouncilDetails, debate.details), []
        if route := details.route:
            lines = [route_line(route, locale), inert_line(route.reason)]
            found.append(Section("route", locale.say("route"), [Lines(list(filter(None, lines)))]))
        if details.dossier:
            found.append(_dossier(details.dossier, locale, Quoter.of(debate, locale)))
        if details.ranks:
            found.append(_ranks(details, locale, Roster(debate.participants)))
        return found

    def brief_sections(self, debate: Debate, locale: Locale) -> list[Section]:
        return []

    def short_version(self, debate: Debate) -> str:
        return cast(CouncilDetails, debate.details).short_version

    def is_judged(self, details: Details) -> bool:
        """For a trivial question, one opinion is the verdict and no chair sits."""
        route = cast(CouncilDetails, details).route
        return route is None or route.level != "trivial"

    def turn(self, shown: ShownTurn, turn: Turn, debate: Debate, locale: Locale) -> ShownTurn:
        if turn.phase != "review":
            return shown
        return replace(shown, analysis=review_in_words(shown.analysis, locale, Roster(debate.participants)))

    def stages(self, details: Details) -> list[Phase]:
        route = cast(CouncilDetails, details).route
        if route and route.level == "trivial":
            return ["routing", "opinions", "verdict", "editing"]
        focused: list[Phase] = [] if route and route.level == "standard" else ["focused_debate"]
        return ["routing", "dossier", "opinions", "rewriting", "review", *focused, "verdict", "editing"]

    def progress_lines(
        self, before: Details, after: Details, locale: Locale, roster: Roster
    ) -> Iterator[tuple[str, bool]]:
        before, after = cast(CouncilDetails, before), cast(CouncilDetails, after)
        if after.route and after.route != before.route:
            yield route_line(after.route, locale), False
        if after.dossier and after.dossier != before.dossier:
            yield dossier_line(after.dossier, locale), False
        if after.ranks and after.ranks != before.ranks and telling(after):
            yield ranks_line(after, locale, roster), False


def route_line(route: Route, locale: Locale) -> str:
    traits = [locale.say(f"route_{name}") for name in ("legal", "sensitive", "sources_needed") if getattr(route, name)]
    return locale.say(f"route_by_{route.decided_by}", route=", ".join([locale.say(f"level_{route.level}"), *traits]))


def dossier_line(dossier: Dossier, locale: Locale) -> str:
    counts = {"rejected_fact": len(dossier.rejected), "gap": len(dossier.gaps)}
    parts = [locale.count("fact", len(dossier.facts)) if dossier.facts else locale.say("no_fact")]
    return ", ".join([*parts, *(locale.count(thing, count) for thing, count in counts.items() if count)]) + "."


def telling(details: CouncilDetails) -> bool:
    """Whether the ranks say anything. Nobody ranks their own card, so two cards both come first."""
    return len(details.ranks) != 2 or details.ranks[0].mean_rank != details.ranks[1].mean_rank


def ranks_line(details: CouncilDetails, locale: Locale, roster: Roster) -> str:
    ranked = (f"{roster.name(rank.participant_id)} {_mean(rank, locale)}" for rank in _best_first(details))
    return locale.say("ranked", ranks=locale.say("list_mark").join(ranked))


def review_in_words(review: str, locale: Locale, roster: Roster) -> str:
    """A review knows the opinions only by letter, as in "A > C", then "- C: its weak point"."""
    names = {roster.letter(seat.id): roster.name(seat.id) for seat in roster.seats}

    def ranking(found: re.Match[str]) -> str:
        return locale.say("ranking", seats=", ".join(names.get(letter, letter) for letter in found[0].split(" > ")))

    def weakness(found: re.Match[str]) -> str:
        return f"- {locale.say('pair', name=names.get(found[1], found[1]), value='')}"

    return re.sub(r"(?m)^- ([A-Z]): ", weakness, re.sub(r"\A[A-Z](?: > [A-Z])*(?=\n|\Z)", ranking, review))


def _dossier(dossier: Dossier, locale: Locale, quoter: Quoter) -> Section:
    groups = {
        "": [quoter.finding(fact) for fact in dossier.facts],
        locale.say("rejected_facts"): [quoter.finding(fact) for fact in dossier.rejected],
        locale.say("gaps"): [Finding(inert_line(gap)) for gap in dossier.gaps],
    }
    return Section("dossier", locale.say("phase_dossier"), [Lines([dossier_line(dossier, locale)]), *grouped(groups)])


def _ranks(details: CouncilDetails, locale: Locale, roster: Roster) -> Section:
    cards = {card.participant_id: card for card in details.cards}
    rows = [[locale.say(key) for key in ("opinion", "answer", "mean_rank", "reviews")]]
    for rank in _best_first(details):
        card = cards.get(rank.participant_id)
        answer = inert_line(card.answer) if card else "–"
        rows.append([roster.name(rank.participant_id), answer, _mean(rank, locale), str(rank.reviews)])
    lines = [locale.say("ranks_mean" if telling(details) else "ranks_of_two")]
    if pair := [card.participant_id for card in details.cards if card.label in details.diverging]:
        lines.append(locale.say("diverging", seats=roster.names(pair)))
    return Section("ranks", locale.say("ranks"), [Table(rows[0], rows[1:]), Lines(lines)])


def _best_first(details: CouncilDetails) -> list[Rank]:
    return sorted(details.ranks, key=lambda rank: (not rank.reviews, rank.mean_rank))


def _mean(rank: Rank, locale: Locale) -> str:
    return locale.number(rank.mean_rank, 1) if rank.reviews else "–"
