"""One real debate of each protocol, each with some dissent, in English or in French."""

from tests.loopback.exchange import Act, card
from tests.protocols.cast import QUOTE, Cast
from tests.protocols.fuse import panel as fuse
from tests.protocols.review import panel as review

AROUND = "Pets are allowed if they are quiet."
LEASE = f"The rent is 900 euros a month. {AROUND} {QUOTE} Notice is 30 days. The deposit is two months of rent."
WIDE = "|" + "|".join(f" Heading{n} " for n in range(12)) + "|\n" + "|---" * 12 + "|\n" + "| Uninterrupted " * 12 + "|"
LONG = "\n\n".join(["The lease forbids it in plain words, and nothing in it softens that [S1]. " * 4] * 12 + [WIDE])
ATTACHED = {"attachments": [{"name": "lease.txt", "text": LEASE}]}


def every_protocol(served, server, language="en", token=None):
    """The id of each."""
    question = {"en": "May I sublet my flat?", "fr": "Puis-je sous-louer mon appartement ?"}[language]
    quoting, shared = {"evidence": [{"source": "S1", "quote": QUOTE}]}, {"token": token, "language": language}
    cast, ids = Cast(server), {}
    cast.on(
        "seat", lambda asked: card("Yes", thesis="Custom allows it.") if asked.model == "b" else card("No", **quoting)
    )
    cast.on("judge", {"answer": "No", "report": LONG, "dissent": "A waiver is possible.", **quoting})
    for step in ("chair", "write"):
        cast.on(step, {"report": LONG, "dissent": "A waiver is possible."})
    cast.on("criticise", {"critique": "It reads one clause only.", "score": 2})
    three = shared | ATTACHED | {"models": list("abc")}
    ids["debate"] = served.finished(question, judge="a", rounds=2, **three)
    ids["council"] = served.finished(question, protocol="council", **three)
    ids["research"] = served.finished(question, protocol="research", **three)
    cast.on(
        "seat",
        lambda asked: Act(text=f'{{"answer": "{"Yes" if asked.model == "b" else "No"}", "thesis": "So it says."}}'),
    )
    ids["poll"] = served.finished(question, protocol="poll", **three)
    cast.on("seat", lambda asked: {"answer": "false", "thesis": "Custom allows it."} if asked.model == "b" else quoting)
    cast.on("grade", lambda asked: {"grade": "REJECTED"} if asked.model == "c" else {"explanation": LONG})
    ids["hypothesis"] = served.finished(
        question, protocol="hypothesis", judge=list("cda"), rounds=1, **shared, **ATTACHED
    )

    texts = fuse.FRENCH if language == "fr" else fuse.ENGLISH
    fuse.cast(server, texts, write=f"{fuse.whole_report(texts)}\n\n{LONG.replace(' [S1]', '')}")
    ids["fuse"] = served.finished(texts["question"], protocol="fuse", models=list("abc"), **shared)
    found = review.finding("Subletting is barred outright", QUOTE, source="S1", detail="It leaves no room for consent.")
    high = review.finding("The deposit is high", "The deposit is two months of rent.", "medium", "S1")
    against = {
        "stance": "refuted",
        "reason": "It is the usual amount.",
        "source": "S1",
        "quote": "The rent is 900 euros a month.",
    }
    review.seat(server, "d", [found, high])
    review.seat(server, "e", [found], {high["title"]: against})
    ids["review"] = served.finished(question, protocol="review", models=list("de"), **shared, **ATTACHED)
    return ids
