"""A debate as a Markdown document."""

from collections.abc import Iterable, Iterator, Sequence

from hemicycle.core.debate import Debate
from hemicycle.reports.outline import Outline, Section, outline, particulars, title
from hemicycle.reports.rewriting import fenced, literal, paragraphs, rewritten, table
from hemicycle.reports.transcript import Sitting, Speech, course, sittings
from hemicycle.reports.voice import Voice


def to_markdown(debate: Debate) -> str:
    """The question, the outcome and the whole transcript. Nothing that a model or a user wrote is active."""
    voice, told = Voice(debate.language), outline(debate)
    blocks = [*_question(debate), *_outcome(told, voice), *_transcript(sittings(debate), voice)]
    blocks += [
        f"## {voice.say('particulars')}",
        _bullets(voice.say("pair", name=fact.title, value="; ".join(fact.lines)) for fact in particulars(debate)),
    ]
    return "\n\n".join(filter(None, blocks)) + "\n"


def _question(debate: Debate) -> Iterator[str]:
    heading, whole = title(debate)
    yield f"# {literal(heading)}"
    # A fence keeps the indentation of quoted code, but would not wrap one long line.
    yield fenced(whole) if "\n" in whole else literal(whole)


def _outcome(told: Outline, voice: Voice) -> Iterator[str]:
    yield f"## {literal(voice.say('pair', name=told.label, value=told.headline))}"
    yield literal(told.standing)
    yield paragraphs(told.summary)
    if told.recommendation:
        yield f"### {voice.say('recommendation')}"
        yield paragraphs(told.recommendation)
    yield from (_section(fact) for fact in told.facts)
    if told.report or told.points:
        yield f"## {voice.say('report')}"
        yield rewritten(told.report, top_heading=3)
    yield from (_section(points) for points in told.points)


def _section(section: Section) -> str:
    body = _bullets(section.lines) if len(section.lines) > 1 else literal(section.lines[0])
    return f"### {section.title}\n\n{body}"


def _bullets(lines: Iterable[str]) -> str:
    return "\n".join(f"- {literal(line)}" for line in lines)


def _transcript(held: Sequence[Sitting], voice: Voice) -> Iterator[str]:
    if not held:
        return
    yield f"## {voice.say('transcript')}"
    head = [voice.say("seat"), *(sitting.title for sitting in held)]
    rows = [[seat, *((turn and turn.answer) or "–" for turn in turns)] for seat, turns in course(held).items()]
    yield table([[literal(cell) for cell in row] for row in [head, *rows]])
    for sitting in held:
        yield f"### {sitting.title}"
        for speech in sitting.speeches:
            yield from _speech(speech, voice)
        if sitting.stability:
            yield f"*{sitting.stability}*"
        yield from (f"> {literal(line)}" for line in sitting.exchanges)


def _speech(speech: Speech, voice: Voice) -> Iterator[str]:
    yield f"#### {literal(', '.join(filter(None, [speech.seat, speech.persona])))}"
    yield f"**{literal(speech.stance)}**" if speech.stance else ""
    yield literal(speech.thesis)
    yield rewritten(speech.analysis, top_heading=5)
    if speech.arguments:
        # Without a line between them, the arguments would join a list that ends the analysis.
        yield f"*{voice.say('arguments')}*"
        yield _bullets(speech.arguments)
    yield from map(literal, [speech.challenge, *speech.notes])
