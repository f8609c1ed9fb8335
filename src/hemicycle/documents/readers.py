"""Hands a file to the reader of its format, imported on first use. `serve` is the child process of `isolation`."""

import json
import os
import sys
import threading
import time
from collections.abc import Callable, Iterator
from dataclasses import asdict
from functools import partial
from typing import Any

from hemicycle.core import marks
from hemicycle.core.text import one_line
from hemicycle.documents.content import Content, UnreadableError, read_text, recognise
from hemicycle.documents.sheets import Sheet, read_sheets

_DEEPEST_MAIL = 5


def content_of(
    name: str,
    raw: bytes,
    media_type: str | None,
    charset: str | None,
    progress: Callable[[int, int], None],
    depth: int = 0,
) -> Content:
    """`progress` is told before each page that is read by OCR: how many are done, and of how many."""
    match kind := recognise(name, raw, media_type):
        case "pdf":
            from hemicycle.documents.pdf import read_pdf

            return read_pdf(raw, progress)
        case "image":
            from hemicycle.documents.images import read_image

            return read_image(raw, progress)
        case "zip":
            from hemicycle.documents.office import read_office

            return read_office(name, raw)
        case "doc":
            from hemicycle.documents.word97 import read_doc

            return read_doc(raw)
        case "xls":
            return read_sheets(sheets_of(name, raw))
        case "rtf":
            from hemicycle.documents.rtf import read_rtf

            return read_rtf(raw)
        case "html":
            from hemicycle.documents.html import read_html

            return read_html(raw, charset)
        case "mail":
            from hemicycle.documents.mail import read_mail

            if depth > _DEEPEST_MAIL:
                raise UnreadableError("its messages are nested too deeply", "Attach the inner message itself")
            return read_mail(raw, partial(content_of, progress=progress, depth=depth + 1))
        case "csv" | "tsv":
            from hemicycle.documents.sheets import read_delimited

            text, caveats = read_text(raw, charset)
            return Content(read_delimited(marks.unmarked(text), tabs=kind == "tsv"), caveats)
        case "text":
            return Content(*read_text(raw, charset), has_lines=True)


def sheets_of(name: str, raw: bytes) -> Iterator[Sheet]:
    if recognise(name, raw) == "xls":
        from hemicycle.documents.workbook import xls_sheets

        return xls_sheets(raw)
    from hemicycle.documents.office import office_sheets

    return office_sheets(name, raw)


def work(job: dict[str, Any], raw: bytes, progress: Callable[[int, int], None]) -> Any:
    if job["want"] == "sheets":
        return list(sheets_of(job["name"], raw))
    if job["want"] == "main_text":
        from hemicycle.documents.main_text import main_text

        return asdict(main_text(raw, job["charset"]))
    return asdict(content_of(job["name"], raw, job["media_type"], job["charset"], progress))


def serve(parent: int) -> None:
    # A library's own printing must not be taken for an answer.
    answers = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)

    def say(**answer: object) -> None:
        print(json.dumps(answer), file=answers, flush=True)

    threading.Thread(target=_end_with, args=[parent], daemon=True).start()
    while line := sys.stdin.buffer.readline():
        job = json.loads(line)
        try:
            result = work(job, sys.stdin.buffer.read(job["size"]), lambda *done: say(progress=done))
            say(result=result, **({"ocr": True} if "rapidocr" in sys.modules else {}))
        except UnreadableError as error:
            say(cause=error.cause, remedy=error.remedy, kind=type(error).__name__)
        except Exception as error:
            cause = (
                "its content is nested too deeply" if isinstance(error, RecursionError) else one_line(repr(error), 120)
            )
            say(cause=f"it is corrupt ({cause})", remedy="Save it again, or as a PDF", kind="")


def _end_with(parent: int) -> None:
    """On Windows the parent's id stays, and the closed input ends this process."""
    while os.getppid() == parent or os.name != "posix":
        time.sleep(0.5)
    os._exit(1)
