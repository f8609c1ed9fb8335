"""What a hypothesis adds to a report: the action that its grade allows, and each judge's vote."""

from hemicycle.core.ruling import Ruling
from hemicycle.reports.roster import Roster
from hemicycle.reports.voice import Voice


def standing(ruling: Ruling, voice: Voice) -> str:
    return f"{voice.say(f'grade_{ruling.grade.lower()}')} {voice.say(f'action_{ruling.action}')}"


def judge_lines(ruling: Ruling, voice: Voice, roster: Roster) -> list[str]:
    missing = voice.say("no_judgment")
    return [
        voice.say("pair", name=roster.name(vote.judge), value=vote.grade or missing)
        + (f" ({', '.join(grade or missing for grade in vote.grades)})" if len(vote.grades) > 1 else "")
        for vote in ruling.votes
    ]
