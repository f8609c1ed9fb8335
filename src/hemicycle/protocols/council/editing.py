"""The short version: the editor's words if they are true to the verdict, and a plain template if not."""

import re

from hemicycle.core.events import VerdictReached
from hemicycle.core.phrases import say
from hemicycle.core.text import one_line
from hemicycle.protocols.council import tasks
from hemicycle.protocols.council.sitting import Sitting
from hemicycle.protocols.council.tasks import ShortVersion
from hemicycle.rules.citations import CITATION
from hemicycle.rules.fidelity import follows, keeps_objection, numbers
from hemicycle.rules.quotations import quotations_in


async def edit(sitting: Sitting, verdict: VerdictReached) -> None:
    await sitting.begin("editing")
    plan = sitting.plan
    short = await sitting.ask("editor", tasks.editing(verdict, sitting.round, verdict.dissent))
    faithful = short is not None and is_faithful(short, verdict, plan.request.question)
    if short is None or not faithful:
        short = ShortVersion(points=[verdict.summary], objection=verdict.dissent, next_step=verdict.recommendation)
    text = laid_out(verdict.answer, short, plan.language)
    await sitting.record("short", short_version=text, short_version_by="editor" if faithful else "template")


def is_faithful(short: ShortVersion, verdict: VerdictReached, question: str) -> bool:
    written = "\n".join([*short.points, short.objection, short.next_step])
    ruling = "\n".join([verdict.answer or "", verdict.summary, verdict.report, verdict.recommendation])
    given = f"{ruling}\n{verdict.dissent}"
    return (
        bool(short.points)
        and follows("\n".join(short.points), ruling)
        and numbers(short.next_step) <= numbers(f"{given}\n{question}")
        and all(cited[0] in given for cited in CITATION.finditer(written))
        and all(words.rstrip(".,") in f"{given}\n{question}" for words in quotations_in(written))
        and not any(quote.quote in written for quote in verdict.evidence if not quote.verified)
        and (not verdict.dissent or keeps_objection(short.objection, verdict.dissent))
    )


def laid_out(answer: str | None, short: ShortVersion, language: str | None) -> str:
    """The answer is the verdict's own, so no editor can change it."""
    points = [one_line(point, 2000).removeprefix("- ") for point in short.points]
    plain_answer = re.sub(r"([\\`*_\[\]<>&~])", r"\\\1", answer or "")
    blocks = [
        f"**{plain_answer}**" if answer else "",
        "\n".join(f"- {point}" for point in points) if len(points) > 1 else "".join(points),
        *(
            f"**{say(name, language)}** {one_line(text, 4000)}"
            for name, text in (("objection", short.objection), ("next_step", short.next_step))
            if text
        ),
    ]
    return "\n\n".join(filter(None, blocks))
