"""The process that reads files for `isolation`: a line of JSON and the file's bytes in, lines of JSON out."""

import json
import os
import sys
import threading
import time
from collections.abc import Callable
from dataclasses import asdict
from typing import Any

from hemicycle.core.text import one_line
from hemicycle.evidence.documents.content import OcrMissingError, UnreadableError
from hemicycle.evidence.documents.readers import content_of, sheets_of


def work(job: dict[str, Any], raw: bytes, progress: Callable[[int, int], None]) -> Any:
    if job["want"] == "sheets":
        return list(sheets_of(job["name"], raw))
    if job["want"] == "main_text":
        from hemicycle.evidence.documents.main_text import main_text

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
            say(cause=error.cause, remedy=error.remedy, needs_ocr=isinstance(error, OcrMissingError))
        except Exception as error:
            cause = (
                "its content is nested too deeply" if isinstance(error, RecursionError) else one_line(repr(error), 120)
            )
            say(cause=f"it is corrupt ({cause})", remedy="Save it again, or as a PDF", needs_ocr=False)


def _end_with(parent: int) -> None:
    """On Windows the parent's id stays, and the closed input ends this process."""
    while os.getppid() == parent or os.name != "posix":
        time.sleep(0.5)
    os._exit(1)


if __name__ == "__main__":
    serve(int(sys.argv[1]))
