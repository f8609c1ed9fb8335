"""Prints a debate's outcome, and its transcript."""

from collections.abc import Iterator
from dataclasses import replace

from rich.console import Console, Group, RenderableType
from rich.text import Text

from hemicycle.cli.terminal import evidence
from hemicycle.cli.terminal.layout import Prose, bullets, fact, indented, labelled, print_blocks, stance
from hemicycle.core.debate import Debate
from hemicycle.core.request import SEATED
from hemicycle.reports.council import ranks_line, telling
from hemicycle.reports.outline import Outline, Section, outline
from hemicycle.reports.rewriting import introduced
from hemicycle.reports.roster import Roster, short_id
from hemicycle.reports.safe import inert
from hemicycle.reports.transcript import Speech, sittings
from hemicycle.reports.voice import Voice
from hemicycle.reports.vote import VoteRow

_ALERTS = {"warnings": "yellow", "questions": "yellow", "error": "red"}


def print_verdict(console: Console, debate: Debate) -> None:
    """The answer first and the debate's short id last. Without a verdict, where the debate stands."""
    voice, told = Voice.of(debate), outline(debate)
    if told.short_version:
        told = replace(told, report="", points=[])
    facts = Group(*(_fact(section, voice) for section in told.facts))
    grounds = evidence.grounds(debate, told)
    footer = Text.assemble((f"{voice.say('debate')} {short_id(debate.id)}", "dim"))
    if console.is_terminal and (told.report or told.points or (grounds and debate.verdict)):
        # By now the first line has scrolled away.
        footer = Text.assemble(footer, (" · ", "dim"), _headline(told, voice))
        if told.caveat:
            footer.append(f" ({voice.say('see_caveat')})", "yellow")
    if debate.verdict and (debate.protocol != "debate" or debate.sources):
        command = f"hemicycle debate export {short_id(debate.id)} -o report.html"
        footer = Text.assemble(voice.say("full_report", command=command), "\n", footer)
    lead = _lead(told, voice, answered=bool(debate.verdict and debate.verdict.answer))
    print_blocks(console, [*lead, facts, *_findings(told), *grounds, footer])


def print_transcript(console: Console, debate: Debate) -> None:
    print_blocks(console, _transcript(debate))


def _headline(told: Outline, voice: Voice) -> Text:
    return Text(voice.say("pair", name=told.label, value=told.headline), "bold")


def _lead(told: Outline, voice: Voice, answered: bool) -> Iterator[RenderableType]:
    if told.caveat:
        yield Text(voice.say("pair", name=voice.say("caveat"), value=told.caveat), "bold yellow")
    if told.short_version and answered:
        yield Prose(told.short_version)
        yield Text(told.standing)
        return
    headline = _headline(told, voice)
    yield Group(headline, Text(told.standing)) if told.standing else headline
    if summary := told.short_version or told.summary:
        yield Prose(summary)
    if told.recommendation:
        yield Prose(introduced(voice.say("pair", name=voice.say("recommendation"), value=""), told.recommendation))


def _fact(section: Section, voice: Voice) -> RenderableType:
    colour = _ALERTS.get(section.key, "")
    body: RenderableType
    if section.key in ("warnings", "dissent", "questions") and len(section.lines) > 1:
        body = bullets(section.lines, colour, section.markdown)
    else:
        body = Group(*(Prose(line) if section.markdown else Text(line) for line in section.lines))
    if section.rows:
        body = Group(_count(section.rows, voice), body)
    return fact(section.title, body, colour)


def _count(rows: list[VoteRow], voice: Voice) -> RenderableType:
    """The votes, then the answer and who holds it. The opening votes are given only if the count moved."""
    moved = any(row.opening != row.final for row in rows)

    def votes(row: VoteRow) -> Text:
        final = voice.count("vote", row.final)
        return Text(voice.say("votes_moved", opening=row.opening, final=final) if moved else final)

    def camp(row: VoteRow) -> Text:
        line = Text(voice.say("pair", name=row.answer, value=row.holders) if row.holders else row.answer)
        line.stylize("dim", len(row.answer))
        return line

    return labelled((votes(row), camp(row)) for row in rows)


def _findings(told: Outline) -> Iterator[RenderableType]:
    if told.report:
        yield Text(told.report_title, "bold")
        yield Prose(told.report)
    for section in told.points:
        yield Group(Text(section.title, "bold"), bullets(section.lines, markdown=True))


def _transcript(debate: Debate) -> Iterator[RenderableType]:
    yield Group(Text(Voice(debate.language).say("question"), "bold"), Text(inert(debate.question).strip()))
    for sitting in sittings(debate):
        yield Text(sitting.title, "bold underline")
        for speech in sitting.speeches:
            yield from _speech(speech, by_role=debate.protocol not in SEATED)
        if sitting.stability:
            yield Text(sitting.stability, "dim")
        if sitting.exchanges:
            yield Text("\n".join(sitting.exchanges))
    if debate.protocol not in SEATED:
        yield from _left_out_of_the_verdict(debate)


def _left_out_of_the_verdict(debate: Debate) -> Iterator[RenderableType]:
    told, voice, details = outline(debate), Voice.of(debate), debate.details
    for part in told.chapters:
        # Of the others, the turns above have given the gist.
        if part.key in ("dossier", "claims"):
            yield from evidence.chapter(part, voice)
        elif part.key == "ranks" and details.protocol == "council" and telling(details):
            ranks = ranks_line(details, voice, Roster(debate.participants))
            yield from evidence.chapter(replace(part, lines=[ranks, *part.lines]), voice)
    if told.short_version:
        yield from _findings(told)


def _speech(speech: Speech, by_role: bool) -> Iterator[RenderableType]:
    head: list[RenderableType] = [Text(speech.persona, "dim")] if speech.persona and not by_role else []
    head += [Text(alert, "bold red") for alert in speech.alerts]
    if speech.thesis:
        head.append(Prose(speech.thesis, "italic"))
    yield Group(stance(speech, with_model=by_role), *map(indented, head))
    if speech.analysis:
        yield indented(Prose(speech.analysis))
    if speech.arguments:
        yield indented(bullets(speech.arguments, markdown=True))
    if remarks := "\n".join(filter(None, [speech.challenge, *speech.notes])):
        yield indented(Text(remarks))
    if speech.quotes or speech.tools:
        tools = (Text(use.line, "red" if use.failed else "dim") for use in speech.tools)
        yield indented(evidence.listed([*map(evidence.quoted, speech.quotes), *tools]))
