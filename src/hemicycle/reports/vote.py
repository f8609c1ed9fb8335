"""How the seats voted, and where the answer stands against their vote."""

from dataclasses import dataclass

from hemicycle.core.debate import Debate
from hemicycle.core.request import SEATED
from hemicycle.core.verdict import Verdict
from hemicycle.reports import poll
from hemicycle.reports.roster import Roster
from hemicycle.reports.safe import inert_line
from hemicycle.reports.voice import Voice
from hemicycle.rules.answers import find

_LONGEST_REPEATED_ANSWER = 20


@dataclass(frozen=True)
class VoteRow:
    answer: str
    """With its number in front, when other lines call it by number."""
    opening: int
    final: int
    holders: str


def _called(debate: Debate, roster: Roster) -> int:
    """How many seats were asked. A poll or a council's route may leave some out."""
    if poll.unjudged(debate.details):
        return len({turn.participant_id for turn in debate.opening_turns})
    if debate.protocol in SEATED:
        return len(roster.seats)
    asked = {turn.participant_id for turn in debate.opening_turns if turn.phase == "opinions"}
    return len({seat.model_id for seat in debate.participants if seat.id in asked})


class Vote:
    def __init__(self, debate: Debate, verdict: Verdict) -> None:
        self._debate, self._verdict = debate, verdict
        self._voice, self._roster = Voice.of(debate), Roster(debate.participants)
        self._say = self._voice.say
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
        return self._say("quoted", answer=answer)

    def rows(self) -> list[VoteRow]:
        tally = self._tally
        return [
            VoteRow(
                inert_line(f"{self.mention(answer)} {answer}" if self._numbered else answer),
                tally.opening.get(answer, 0),
                tally.final.get(answer, 0),
                self._roster.names(tally.camps.get(answer, [])),
            )
            for answer in self._answers
        ]

    def lines(self) -> list[str]:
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
        ]
        details, seats = self._debate.details, len(self._roster.seats)
        polled = [poll.course_line(details, seats, self._voice)] if details.protocol == "poll" else []
        return [*polled, *switches, f"{self._stop()} {self._decider()}".strip()]

    def standing(self) -> str:
        parts = self._overruled() if self._verdict.overruled_vote else self._upheld()
        if self._absent:
            parts.append(self._voice.count("absent", self._absent))
        return " ".join(parts)

    def _upheld(self) -> list[str]:
        verdict, tally = self._verdict, self._tally
        won_over = verdict.type == "consensus" and len(tally.opening) > 1
        parts = [self._say("consensus_after_split" if won_over else verdict.type)]
        if verdict.answer is not None and sum(tally.final.values()) > 1:
            parts.append(self._say("held_by", votes=tally.final.get(self.winner or "", 0), seats=self._seats))
        return parts

    def _overruled(self) -> list[str]:
        """The verdict's type is left out: it describes the seats' answer, not the one shown."""
        final, leaders = self._tally.final, self._tally.leaders
        against = "weighed_against_the_vote" if poll.unjudged(self._debate.details) else "against_the_vote"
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
        when = self._voice.count("round", rounds) if rounds else self._say("the_opening")
        return self._say(f"stop_{self._debate.stop_reason}", when=when) if self._debate.stop_reason else ""

    def _decider(self) -> str:
        verdict = self._verdict
        details = self._debate.details
        if details.protocol == "hypothesis":
            return ""
        if verdict.synthesizer_model is None:
            return self._say("count_only")
        if details.protocol == "research" or details.decide != "vote" or verdict.overruled_vote:
            key = "judged_by"
        elif len(self._tally.leaders) > 1:
            key = "tie_left_by" if verdict.answer is None else "tie_broken_by"
        else:
            key = "written_by"
        return self._say(key, judge=self._roster.name(verdict.synthesizer_model))
