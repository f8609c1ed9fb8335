"""Prints a debate's outcome, and its transcript."""

from collections.abc import Iterator

from rich.console import Console, Group, RenderableType
from rich.text import Text

from hemicycle.cli.terminal.layout import Prose, bullets, indented, labelled, print_blocks, stance
from hemicycle.core.debate import Debate
from hemicycle.reports.outline import Outline, Section, outline
from hemicycle.reports.roster import short_id
from hemicycle.reports.safe import inert
from hemicycle.reports.transcript import Speech, sittings
from hemicycle.reports.voice import Voice

_LABEL_WIDTH = 11
_ALERTS = {"warnings": "yellow", "questions": "yellow", "error": "red"}


def print_verdict(console: Console, debate: Debate) -> None:
    """The answer first and the debate's short id last. Without a verdict, where the debate stands."""
    voice, told = Voice(debate.language), outline(debate)
    footer = Text(f"{voice.say('debate')} {short_id(debate.id)}", "dim")
    print_blocks(console, [*_lead(told, voice), Group(*map(_fact, told.facts)), *_findings(told, voice), footer])


def print_transcript(console: Console, debate: Debate) -> None:
    print_blocks(console, _transcript(debate))


def _lead(told: Outline, voice: Voice) -> Iterator[RenderableType]:
    headline = Text(voice.say("pair", name=told.label, value=told.headline), "bold")
    yield Group(headline, Text(told.standing)) if told.standing else headline
    if told.summary:
        yield Text(told.summary)
    if told.recommendation:
        yield Text(voice.say("pair", name=voice.say("recommendation"), value=told.recommendation))


def _fact(section: Section) -> RenderableType:
    colour = _ALERTS.get(section.key, "")
    listed = section.key in ("warnings", "dissent", "questions") and len(section.lines) > 1
    body = bullets(section.lines, colour) if listed else Text("\n".join(section.lines))
    return labelled([(Text(section.title, f"bold {colour}"), body)], _LABEL_WIDTH)


def _findings(told: Outline, voice: Voice) -> Iterator[RenderableType]:
    if told.report:
        yield Text(voice.say("report"), "bold")
        yield Prose(told.report)
    for section in told.points:
        yield Group(Text(section.title, "bold"), bullets(section.lines))


def _transcript(debate: Debate) -> Iterator[RenderableType]:
    yield Group(Text(Voice(debate.language).say("question"), "bold"), Text(inert(debate.question).strip()))
    for sitting in sittings(debate):
        yield Text(sitting.title, "bold underline")
        for speech in sitting.speeches:
            yield from _speech(speech)
        if sitting.stability:
            yield Text(sitting.stability, "dim")
        if sitting.exchanges:
            yield Text("\n".join(sitting.exchanges))


def _speech(speech: Speech) -> Iterator[RenderableType]:
    head = [Text(text, style) for text, style in ((speech.persona, "dim"), (speech.thesis, "italic")) if text]
    yield Group(stance(speech), *map(indented, head))
    if speech.analysis:
        yield indented(Prose(speech.analysis))
    if speech.arguments:
        yield indented(bullets(speech.arguments))
    if remarks := "\n".join(filter(None, [speech.challenge, *speech.notes])):
        yield indented(Text(remarks))
