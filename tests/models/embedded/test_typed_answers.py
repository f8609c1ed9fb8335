"""A model too small to follow a schema is held to it by the grammar."""

import pytest

from hemicycle.models.embedded.download import pull
from tests.rules.test_values import FLAG, INTEGER, NUMBER, TEXT, fits, group, maybe

pytestmark = pytest.mark.embedded

MODELS = {"smollm2-135m": "HuggingFaceTB/SmolLM2-135M-Instruct", "smollm2-360m": "HuggingFaceTB/SmolLM2-360M-Instruct"}
SCHEMA = group(
    **{'catégorie "1"': {"enum": ["facture", "panne", 3]}},
    stars=INTEGER | {"minimum": 1, "maximum": 5},
    chance=NUMBER | {"minimum": 0, "maximum": 1},
    day=TEXT | {"format": "date"},
    by=maybe(group(name=TEXT, angry=FLAG)),
    items={"type": "array", "items": group(cost=NUMBER, tags={"type": "array", "items": FLAG}), "maxItems": 1},
)


async def test_each_first_reply_fits(bench):
    for source in MODELS.values():
        pull(source)
    debate = await bench.debate(
        "Write a poem about the sea.", protocol="poll", models=list(MODELS), schema=SCHEMA, seed=1
    )
    assert (debate.usage.calls, debate.stats.errors_count, fits(debate.verdict.value, SCHEMA)) == (2, 0, True)
