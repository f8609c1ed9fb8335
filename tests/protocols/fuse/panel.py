"""Loopback drafters and a loopback writer."""

import json
import re

from tests.loopback.exchange import Act

ENGLISH = {
    "question": "How should we store our customer records?",
    "a": "Use PostgreSQL for the customer records.\n\n- Nightly backups must be restored in a monthly drill.\n"
    "- The migration takes 14 days.",
    "b": "Use PostgreSQL for the customer records.\n\n- Encrypt the disks that hold personal data.\n"
    "- The migration takes 40 days.",
    "c": "Use PostgreSQL for the customer records.\n\n- A replica in a second region survives an outage.\n"
    "- Auditors will ask for an immutable log of every deletion.",
    "lone": "Auditors will ask for an immutable log of every deletion.",
    "invented": "It will cost 12,500 euros a year.",
    "figure": "12,500",
    "left_out": "Left out",
}
FRENCH = {
    "question": "Comment faut-il stocker les dossiers de nos clients ?",
    "a": "Utilisez PostgreSQL pour ces dossiers.\n\n- Les sauvegardes de la nuit se restaurent chaque mois.\n"
    "- La migration prend 14 jours.",
    "b": "Utilisez PostgreSQL pour ces dossiers.\n\n- Chiffrez les disques qui portent des données privées.\n"
    "- La migration prend 40 jours.",
    "c": "Utilisez PostgreSQL pour ces dossiers.\n\n- Une réplique dans une autre région survit à une panne.\n"
    "- Les auditeurs exigeront un journal inaltérable de chaque suppression.",
    "lone": "Les auditeurs exigeront un journal inaltérable de chaque suppression.",
    "invented": "Cela coûtera 12 500 euros par an.",
    "figure": "12 500",
    "left_out": "Laissé de côté",
}
MAP = {
    "agreements": [[1, 4, 7]],
    "contradictions": [{"about": "How long it takes", "one_side": [3], "other_side": [6]}],
    "unique": [9],
    "gaps": ["Nobody gives a price."],
}


def whole_report(texts):
    opening = texts["a"].partition("\n")[0]
    return "\n\n".join([opening, "## Plan", *(line[2:] for model in "abc" for line in texts[model].split("\n")[2:])])


def step(asked):
    system = asked.messages[0][1]
    marks = {
        "Map them": "map",
        "some of the drafts": "stage",
        "Fuse their": "write",
        "You fused": "repair",
        "You grade": "score",
    }
    return (
        "more"
        if "cut your reply short" in asked.last
        else next((name for mark, name in marks.items() if mark in system), "draft")
    )


def drafts_in(asked):
    return re.findall(r'(?s)<panel_work draft="\w+">\n(.*?)\n</panel_work>', asked.messages[1][1])


def cast(server, texts=ENGLISH, **steps):
    """Each step's reply is a text, an Act, or a function of the request."""
    usual = {
        "draft": lambda asked: texts[asked.model],
        "map": json.dumps(MAP),
        "write": whole_report(texts),
        "repair": "NOTHING",
    }

    def act(asked):
        reply = (usual | steps)[step(asked)]
        reply = reply(asked) if callable(reply) else reply
        return reply if isinstance(reply, Act) else Act(text=reply)

    server.usually = act


async def fuse(bench, texts=ENGLISH, **options):
    return await bench.debate(texts["question"], **{"protocol": "fuse", "models": "a,b,c"} | options)
