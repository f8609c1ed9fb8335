"""A debate as a Markdown document."""

from collections.abc import Iterable, Iterator, Sequence

from hemicycle.core.debate import Debate
from hemicycle.reports.outline import Outline, Section, outline, particulars, title
from hemicycle.reports.rewriting import fenced, literal, rewritten, table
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
    yield rewritten(told.summary, top_heading=4)
    if told.recommendation:
        yield f"### {voice.say('recommendation')}"
        yield rewritten(told.recommendation, top_heading=4)
    for fact in told.facts:
        yield from _section(fact, voice)
    if told.report or told.points:
        yield f"## {voice.say('report')}"
        yield rewritten(told.report, top_heading=3)
    for points in told.points:
        yield from _section(points, voice)


def _section(section: Section, voice: Voice) -> Iterator[str]:
    yield f"### {section.title}"
    if section.rows:
        head = [voice.say(key) for key in ("answer", "opening", "final", "holders")]
        rows = [[literal(r.answer), str(r.opening), str(r.final), literal(r.holders) or "–"] for r in section.rows]
        yield table([head, *rows], ["---", "---:", "---:", "---"])
    lines = section.lines
    if section.markdown:
        yield _prose_bullets(lines, top_heading=4) if len(lines) > 1 else rewritten(lines[0], top_heading=4)
    else:
        yield _bullets(lines) if len(lines) > 1 else literal(lines[0])


def _prose_bullets(items: Iterable[str], top_heading: int) -> str:
    # Rewritten as one list, so that what is checked is what a viewer reads.
    return rewritten("\n".join("- " + item.replace("\n", "\n  ") for item in items), top_heading)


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
    yield rewritten(speech.thesis, top_heading=5)
    yield rewritten(speech.analysis, top_heading=5)
    if speech.arguments:
        # Without a line between them, the arguments would join a list that ends the analysis.
        yield f"*{voice.say('arguments')}*"
        yield _prose_bullets(speech.arguments, top_heading=5)
    yield from map(literal, [speech.challenge, *speech.notes])
