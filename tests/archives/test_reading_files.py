import copy
import gc
import json
import random
import uuid
from pathlib import Path

import pytest

from hemicycle import InputError
from hemicycle.archives.importer import as_stored
from hemicycle.archives.json_files import read_debate
from tests.archives.made_up import ID, QUESTION, archive, saved, verdict


def imported(bench, value):
    ran = bench.run("debate", "import", saved(value), "--json")
    assert (ran.status, ran.err) == (0, "")
    return bench.run("debate", "show", ran.json["debates"][0]["id"], "--json").json


def another():
    return archive(id=str(uuid.uuid4()))


def ours(**changes):
    return as_stored(read_debate(archive())).model_dump(mode="json") | changes


def test_an_adviceroom_archive_is_read_whole(bench):
    debate = imported(bench, archive())
    assert (debate["id"], debate["language"], debate["total_tokens"]) == (ID, "fr", 400)
    assert (debate["usage"]["cost_usd"], debate["metadata"]["imported"]["from"]) == (None, "adviceroom")
    assert [member["active"] for member in debate["participants"]] == [True, False]
    assert [result["error"] for result in debate["opening_turns"][0]["tool_results"]] == [None, "Hors service"]
    assert debate["stats"]["stability_history"] == [{"round": 1, "score": 0.6}]
    ruled = debate["verdict"]
    assert (ruled["answer"], ruled["agreement_points"][1]) == ("Il faut la remplacer.", "Coût: élevé")
    assert ruled["divergence_points"] == ["La date — heron: En octobre — loutre: En mai"]
    for view in (["show", ID, "-t"], ["watch", ID], ["export", ID], ["export", ID, "--format", "html"], ["list"]):
        assert "Il faut la" in bench.run("debate", *view).out


def test_its_first_release_named_no_mode(bench):
    assert imported(bench, {k: v for k, v in archive().items() if k != "mode"})["mode"] == "standard"


def test_its_failed_verdict_is_a_failed_debate(bench):
    debate = imported(bench, archive(verdict=verdict(type="error", summary="Pas de réponse")))
    assert (debate["status"], debate["verdict"], debate["error"]) == ("error", None, "Pas de réponse")


def test_its_paused_debate_comes_in_stopped(bench):
    assert imported(bench, archive(status="paused", phase="paused", verdict=None))["status"] == "interrupted"
    assert "imported unfinished" in bench.run("debate", "resume", ID).err


def test_its_follow_up_uses_the_models_of_this_home(bench):
    imported(bench, archive())
    debate = bench.run("ask", "Et la toiture ?", "--follow-up", ID, "--json").json
    assert ([seat["id"] for seat in debate["participants"]], debate["language"]) == (["a", "b"], "fr")
    assert QUESTION in bench.server.requests[0].text


def test_importing_again_changes_nothing_and_says_so(bench):
    first = imported(bench, archive())
    again = bench.run("debate", "import", saved(archive(question="Another?")))
    assert (again.status, "already here" in again.out) == (0, True)
    assert bench.run("debate", "show", ID, "--json").json == first


def test_folders_envelopes_lists_lines_and_standard_input(bench):
    saved({"status": "ok", "source": "s3", "debate": another()}, "all/envelope.json")
    saved([another(), another()], "all/deeper/list.JSON")
    saved(f"{json.dumps(another())}\n\n{json.dumps(another())}\n", "all/lines.jsonl")
    saved(json.dumps(another(), indent=1) + json.dumps(another(), indent=1), "all/joined.json")
    saved(f'{{"debates": [\n{json.dumps(another())},\n{json.dumps(another())}\n]}}', "all/page.json")
    saved('{"type": "debate_start"}', f"all/{ID}_events.ndjson")
    ran = bench.run("debate", "import", "all", "-", stdin=json.dumps(another()).encode("utf-16"))
    assert (ran.status, ran.err, bench.run("debate", "list", "--json").json["total"]) == (0, "", 10)


def bottomless():
    # Other tests' garbage would otherwise be finalised at the bottom of the stack, and complain on standard error.
    gc.collect()
    return "[" * 100_000


def nested(depth):
    return {"in": nested(depth - 1)} if depth else 0


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (lambda: ours(format_version=2, protocol="poll"), "Upgrade Hemicycle"),
        (lambda: json.dumps(archive(), indent=2)[:700], "cut short"),
        (lambda: json.dumps(archive())[:-1], "cut short"),
        (lambda: '{\n"id": 1,,\n"question": 2}', "line 2, column 9"),
        (lambda: "", "empty"),
        (lambda: "# A report", "not JSON"),
        (lambda: {"name": "a-package"}, "not a debate"),
        (lambda: {"type": "debate_start", "question": "Why?"}, "events"),
        (lambda: {"debates": [{"id": ID, "question": "Why?"}]}, "only a summary"),
        (bottomless, "nested too deeply"),
        (lambda: archive(metadata=nested(300)), "nested more than"),
        (lambda: archive(rounds="three"), "`rounds` should be a list"),
        (lambda: archive(created_at="0001-01-01T00:00:00+14:00"), "in the year 1"),
        (lambda: archive(total_tokens=10**400), "out of range"),
        (lambda: ours(usage={"cost_usd": float("nan")}), "out of range"),
        (lambda: ours(protocol="council"), "its details are those of debate"),
        (lambda: ours(verdict=ours()["verdict"] | {"tally": CAMP_WITHOUT_VOTES}), "could not be shown"),
    ],
)
def test_a_bad_file_gets_one_line_and_the_others_are_imported(bench, content, cause):
    ran = bench.run("debate", "import", saved(content(), "bad.json"), saved(another()))
    (line,) = ran.err.splitlines()
    assert (ran.status, line.startswith("Error: bad.json"), cause in line) == (2, True, True), line
    assert bench.run("debate", "list", "--json").json["total"] == 1


CAMP_WITHOUT_VOTES = {"final": {"A long answer, the first one": 1, "Two": 1}, "camps": {"Three": ["heron"]}}


def test_a_broken_line_or_a_missing_file_spoils_nothing_else(bench):
    lines = saved("\n".join([json.dumps(another()), json.dumps(another())[:90], json.dumps(another())]), "some.jsonl")
    Path("empty").mkdir()
    ran = bench.run("debate", "import", "absent.json", "empty", lines, "--json")
    assert [refusal["file"] for refusal in ran.json["errors"]] == ["absent.json", "empty", "some.jsonl, line 2"]
    assert len(ran.json["debates"]) == 2


def test_odd_text_ids_and_times_are_made_storable(bench):
    debate = imported(bench, archive(id="../x", question="Why\x00\ud800?", created_at="2026-04-02T09:00:00"))
    assert (debate["question"], debate["created_at"]) == ("Why\ufffd\ufffd?", "2026-04-02T09:00:00Z")
    assert str(uuid.UUID(debate["id"])) == debate["id"]


def places(value):
    for key in value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
        yield value, key
        yield from places(value[key])


def test_any_value_in_any_place_is_read_or_refused():
    chance, outcomes, whole = random.Random(4), set(), archive()
    for _ in range(600):
        changed = copy.deepcopy(whole)
        holder, key = chance.choice(list(places(changed)))
        holder[key] = chance.choice([None, -1, 0.5, float("inf"), True, "", "x", [], [[]], {}, {"type": []}])
        try:
            outcomes.add(as_stored(read_debate(changed)).protocol)
        except InputError:
            outcomes.add("refused")
    assert outcomes == {"debate", "refused"}
