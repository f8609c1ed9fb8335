"""Real debates on the two smallest embedded models. They are too small to be right, so only structure is checked."""

import json
from pathlib import Path

import pytest

from hemicycle import LocalModelError
from hemicycle.models.embedded.download import pull
from hemicycle.models.home import open_home
from tests.documents.samples import pdf

pytestmark = pytest.mark.embedded
MODELS = ["smollm2-135m", "smollm2-360m"]


@pytest.fixture(autouse=True)
def models(bench):
    (bench.home / "hemicycle.toml").unlink()
    try:
        for model in MODELS:
            pull(open_home().catalogue.spec(model).name)
    except LocalModelError as error:
        pytest.skip(f"the models cannot be downloaded: {error}")


@pytest.mark.parametrize(
    ("question", "choices", "language"),
    [
        ("What is the capital of France?", [], "en"),
        ("Quelle est la capitale de la France ?", ["Paris", 'L\'Haÿ "les" Roses'], "fr"),
    ],
)
def test_a_real_debate_has_its_whole_structure(bench, question, choices, language):
    child = bench.spawn(
        "ask",
        question,
        "-m",
        ",".join(MODELS),
        "--length=short",
        "--json",
        *(f"--choices={choice}" for choice in choices),
    )
    out, err = child.communicate(timeout=400)
    assert child.returncode == 0, err
    debate = json.loads(out)

    (only_round,) = debate["rounds"]
    turns = debate["opening_turns"] + only_round["turns"]
    assert [turn["participant_id"] for turn in turns] == MODELS * 2
    assert all(turn["content"] and turn["position"]["answer"] and turn["tokens_used"] for turn in turns)
    assert [turn["position"]["challenged"] for turn in only_round["turns"]] == MODELS[::-1]
    assert not choices or {turn["position"]["answer"] for turn in turns} <= set(choices)
    verdict = debate["verdict"]
    assert verdict["answer"] in verdict["tally"]["leaders"]
    assert (sum(verdict["tally"]["final"].values()), bool(verdict["summary"])) == (2, True)
    assert (debate["language"], debate["details"]["decide"], debate["usage"]["cost_usd"]) == (language, "vote", 0)
    assert debate["usage"]["cached_tokens"] > 0
    assert {"small_panel", "one_maker", "judge_sat"} <= {warning["code"] for warning in debate["warnings"]}


@pytest.mark.parametrize("protocol", ["council", "research"])
def test_real_models_quote_an_attached_document(bench, protocol):
    Path("lease.pdf").write_bytes(pdf(["The rent is 900 euros a month.", "The tenant may not sublet the flat."]))
    flags = ["--level", "standard"] if protocol == "council" else ["--passes", "1"]
    child = bench.spawn(
        "ask",
        "May I sublet?",
        "-p",
        protocol,
        "-f",
        "lease.pdf",
        "-m",
        ",".join(MODELS),
        "--length=short",
        "--json",
        *flags,
    )
    out, err = child.communicate(timeout=400)
    assert child.returncode == 0, err
    debate = json.loads(out)

    quotes = debate["verdict"]["evidence"]
    assert quotes
    assert all((quote["verified"], quote["page"]) == (True, 1 + ("sublet" in quote["quote"])) for quote in quotes)
    assert not any(turn["error"] for held in debate["rounds"] for turn in held["turns"])
    assert debate["details"]["short_version" if protocol == "council" else "passes"]
