"""The case against the answer, as Markdown in which names and answers stay plain text."""

import re

from hemicycle.core import phrases
from hemicycle.core.debate import Debate
from hemicycle.core.ruling import SIDE_OF
from hemicycle.core.verdict import Verdict
from hemicycle.reports.repeats import Repeats
from hemicycle.reports.rewriting import introduced, snippet
from hemicycle.reports.roster import Roster
from hemicycle.reports.voice import Voice
from hemicycle.reports.vote import Vote


def dissent(debate: Debate, verdict: Verdict, vote: Vote, repeats: Repeats) -> list[str]:
    """The verdict's account, then the last word of each seat on another answer, which a judge could soften."""
    say, roster = Voice.of(debate).say, Roster(debate.participants)
    account = repeats.fresh(verdict.dissent)
    quoted, head = _quotation(account, roster, debate.language)
    case = account.removeprefix(head).strip()
    repeats.fresh(case)
    lines = [introduced(head, case) if quoted else snippet(account)]

    # A hypothesis's answer is a grade, so the seats that it goes against are those on another side than that grade's.
    winner = SIDE_OF.get(verdict.ruling.grade) if verdict.ruling else vote.winner

    def argued(key: str, seat: str, answer: str, turn: int) -> str:
        points = debate.stats.position_evolution.get(seat)
        thesis = repeats.fresh(Repeats(answer).fresh(points[turn].thesis)) if points else ""
        return thesis and introduced(say(key, seat=roster.name(seat), answer=vote.mention(answer)), thesis)

    for answer, seats in verdict.tally.camps.items():
        lines += [argued("holds", seat, answer, -1) for seat in seats if answer != winner and seat != quoted]
    if not any(lines):
        # Seats that were won over still made a case. A seat's first switch tells what it began with.
        began = {switch.participant_id: switch.from_answer for switch in reversed(verdict.tally.switches)}
        lines = [argued("first_held", seat, answer, 0) for seat, answer in began.items() if answer != winner]
    return lines


def _quotation(account: str, roster: Roster, language: str | None) -> tuple[str | None, str]:
    """The seat that the engine quoted for want of a judge's account, and the words that introduce its case."""
    for seat in roster.seats:
        for name in (seat.id, seat.model_id, roster.model(seat.id), roster.title(seat.id)):
            head = phrases.say("seats_dissent", language, model=name, answer="\0", when="\0", case="").strip()
            if found := re.match(".*?".join(map(re.escape, head.split("\0"))), account):
                return seat.id, found[0]
    return None, ""
