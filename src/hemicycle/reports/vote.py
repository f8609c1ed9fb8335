"""How the seats voted, where the answer stands against their vote, and the case against it."""

import re
from dataclasses import replace

from hemicycle.core import locale
from hemicycle.core.blocks import Count, Items, Roster, Section, VoteRow
from hemicycle.core.debate import Debate
from hemicycle.core.locale import Locale
from hemicycle.core.text import inert_line
from hemicycle.core.verdict import SIDE_OF, Verdict
from hemicycle.protocols.registry import display_of
from hemicycle.reports import fields
from hemicycle.reports.prose import Repeats, introduced, literal, snippet
from hemicycle.rules.answers import find

_LONGEST_REPEATED_ANSWER = 20


def _called(debate: Debate, roster: Roster) -> int:
    """How many seats were asked. A poll or a council's route may leave some out."""
    if roster.seated and display_of(debate.protocol).is_judged(debate.details):
        return len(roster.seats)
    asked = {turn.participant_id for turn in debate.opening_turns if turn.phase in ("opening", "opinions")}
    return len({seat.model_id for seat in debate.participants if seat.id in asked})


class Vote:
    def __init__(self, debate: Debate, verdict: Verdict, locale: Locale) -> None:
        self._debate, self._verdict = debate, verdict
        self._locale, self._roster = locale, Roster(debate.participants)
        self._display = display_of(debate.protocol)
        self._say = self._locale.say
        self._tally = tally = verdict.tally
        passing = (answer for switch in tally.switches for answer in (switch.from_answer, switch.to_answer))
        self._answers = list(dict.fromkeys([*tally.final, *tally.opening, *passing]))
        # Long answers often begin alike, so cutting them would not tell them apart.
        self._numbered = len(self._answers) > 1 and max(map(len, self._answers)) > _LONGEST_REPEATED_ANSWER
        self._absent = max(0, _called(debate, self._roster) - sum(tally.final.values())) if tally.final else 0
        self._seats = sum(tally.final.values()) + self._absent
        self.winner = None if verdict.answer is None else find(verdict.answer, self._answers, debate.language)

    def mention(self, answer: str) -> str:
        """A short way to name an answer below the rows."""
        if self._numbered:
            return self._say("numbered", number=self._answers.index(answer) + 1)
        return self._say("quoted", answer=self._display.answer(answer, self._locale))

    def section(self) -> Section:
        lines = self._lines()
        if fields.has_parts(self._verdict):
            table = fields.section(self._verdict, self._locale, self._roster)
            return replace(table, blocks=[*table.blocks, Items(lines)])
        return Section("vote", self._say("vote"), [self._count(), Items(lines)] if lines else [self._count()])

    def _count(self) -> Count:
        tally = self._tally
        rows = [
            VoteRow(
                inert_line(
                    f"{self.mention(answer)} {answer}" if self._numbered else self._display.answer(answer, self._locale)
                ),
                tally.opening.get(answer, 0),
                tally.final.get(answer, 0),
                self._roster.names(tally.camps.get(answer, [])),
                tally.camps.get(answer, []),
            )
            for answer in self._answers
        ]
        return Count([self._say(key) for key in ("answer_held", "opening", "final", "holders")], rows)

    def _lines(self) -> list[str]:
        """Who switched, and how the debate ended."""
        switches = [
            self._say(
                "switch",
                seat=self._roster.name(switch.participant_id),
                round=switch.round,
                old=self.mention(switch.from_answer),
                new=self.mention(switch.to_answer),
            )
            for switch in self._tally.switches
            if not fields.has_parts(self._verdict)
        ]
        notes = self._display.vote_notes(self._debate, self._locale)
        return list(filter(None, [*notes, *switches, f"{self._stop()} {self._decider()}".strip()]))

    def standing(self) -> str:
        parts = self._overruled() if self._verdict.overruled_vote else self._upheld()
        if self._absent:
            parts.append(self._locale.count("absent", self._absent))
        return " ".join(parts)

    def _upheld(self) -> list[str]:
        verdict, tally = self._verdict, self._tally
        if verdict.fields:
            return fields.standing(verdict, self._locale)
        won_over = verdict.type == "consensus" and len(tally.opening) > 1
        parts = [self._say("consensus_after_split" if won_over else verdict.type)]
        if verdict.answer is not None and sum(tally.final.values()) > 1:
            parts.append(self._say("held_by", votes=tally.final.get(self.winner or "", 0), seats=self._seats))
        return parts

    def _overruled(self) -> list[str]:
        """The verdict's type is left out: it describes the seats' answer, not the one shown."""
        final, leaders = self._tally.final, self._tally.leaders
        against = "against_the_vote" if self._display.is_judged(self._debate.details) else "weighed_against_the_vote"
        parts = [self._say("none_against_the_vote" if self._verdict.answer is None else against)]
        if leaders:
            shares = (self._say("share", answer=held, votes=final.get(held, 0), seats=self._seats) for held in leaders)
            # The count weighs every round, so its leader may end with fewer seats than another answer.
            ahead = all(final.get(leaders[0], 0) > votes for held, votes in final.items() if held != leaders[0])
            key = "seats_tied" if len(leaders) > 1 else "seats_preferred" if ahead else "seats_preferred_overall"
            parts.append(self._say(key, answers=", ".join(shares)))
        return parts

    def _stop(self) -> str:
        rounds = sum(bool(held.turns) for held in self._debate.rounds)
        when = self._locale.count("round", rounds) if rounds else self._say("the_opening")
        return self._say(f"stop_{self._debate.stop_reason}", when=when) if self._debate.stop_reason else ""

    def _decider(self) -> str:
        verdict = self._verdict
        if verdict.ruling:
            return ""
        if verdict.synthesizer_model is None:
            return self._say("count_only")
        if getattr(self._debate.details, "decide", "judge") != "vote" or verdict.overruled_vote:
            key = "judged_by"
        elif len(self._tally.leaders) > 1 and not verdict.fields:
            key = "tie_left_by" if verdict.answer is None else "tie_broken_by"
        else:
            key = "written_by"
        return self._say(key, judge=self._roster.name(verdict.synthesizer_model))


def dissent(debate: Debate, verdict: Verdict, locale: Locale, vote: Vote, repeats: Repeats) -> list[str]:
    """The verdict's account, then the last word of each seat on another answer, which a judge could soften."""
    say, roster = locale.say, Roster(debate.participants)
    account = repeats.fresh(display_of(debate.protocol).dissent(debate, locale))
    quoted, head = _quotation(account, roster, debate.language)
    case = account.removeprefix(head).strip()
    repeats.fresh(case)
    lines = [introduced(head, case) if quoted else snippet(account)]
    if verdict.fields:
        # The count already gives each seat's other values.
        return lines

    # A hypothesis's answer is a grade, so the seats that it goes against are those on another side than that grade's.
    winner = SIDE_OF.get(verdict.ruling.grade) if verdict.ruling else vote.winner

    def argued(key: str, seat: str, answer: str, turn: int) -> str:
        points = debate.stats.position_evolution.get(seat)
        thesis = repeats.fresh(Repeats(answer).fresh(points[turn].thesis)) if points else ""
        return thesis and introduced(say(key, seat=roster.name(seat), answer=vote.mention(answer)), thesis)

    against = {answer: seats for answer, seats in verdict.tally.camps.items() if answer != winner}
    cases = {
        answer: [argued("holds", seat, answer, -1) for seat in seats if seat != quoted]
        for answer, seats in against.items()
    }
    a_case_is_shown = quoted or any(map(any, cases.values()))
    for answer, seats in against.items():
        if any(cases[answer]) or quoted in seats or not a_case_is_shown:
            lines += cases[answer]
        else:
            # Left out beside another camp's case, a camp that gave no reason of its own would seem not to dissent.
            names = ", ".join(map(roster.name, seats))
            lines.append(literal(say("also_held", answer=vote.mention(answer), seats=names)))
    if not any(lines):
        # Seats that were won over still made a case. A seat's first switch tells what it began with.
        began = {switch.participant_id: switch.from_answer for switch in reversed(verdict.tally.switches)}
        lines = [argued("first_held", seat, answer, 0) for seat, answer in began.items() if answer != winner]
    return lines


def _quotation(account: str, roster: Roster, language: str | None) -> tuple[str | None, str]:
    """The seat that the engine quoted for want of a judge's account, and the words that introduce its case."""
    for seat in roster.seats:
        for name in (seat.id, seat.model_id, roster.model(seat.id), roster.title(seat.id)):
            head = locale.say("seats_dissent", language, model=name, answer="\0", when="\0", case="").strip()
            if found := re.match(".*?".join(map(re.escape, head.split("\0"))), account):
                return seat.id, found[0]
    return None, ""
