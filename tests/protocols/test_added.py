"""What a package's protocol cannot get wrong, and how its author is told of the rest."""

import inspect
import json
from enum import Enum
from pathlib import Path
from typing import Literal

import pytest
from pydantic import BaseModel, create_model, model_validator

import hemicycle
from hemicycle import InputError
from hemicycle.cli.ask import ask
from hemicycle.cli.eval import evaluate
from hemicycle.cli.flags import _flag
from hemicycle.core.call import ToolCall
from hemicycle.protocols import added, api, registry
from hemicycle.protocols.added import guarded
from hemicycle.protocols.shared import templates
from hemicycle.reports.report import report_of
from hemicycle.server.debates import NewDebate
from hemicycle.server.mcp.arguments import CreateWithFiles
from tests.loopback.exchange import Act
from tests.workbench import QUESTION, codes, warning

SECRET = "ghp_" + "a1B2c3D4e5F6" * 3


class Note(api.Data):
    note: str


class OwnOptions(BaseModel):
    focus: str = ""
    topics: list[str] = []
    brief: bool = True
    low: int = 1
    high: int = 2

    @model_validator(mode="after")
    def _in_order(self):
        if self.low > self.high:
            raise ValueError("low is above high")
        return self


class Own(api.Protocol):
    name = "own"
    summary = "a test"
    takes = ("web", "allow")
    Options = OwnOptions

    async def run(self, floor):
        panel = await api.open_panel(floor, self)
        await self.more(floor)
        return await api.conclude(floor, panel)

    async def more(self, floor):
        pass

    def speeches(self, setting, extent):
        return [*api.planned_opening(setting, extent), *api.planned_verdict(setting, extent)]


@pytest.fixture
def own(monkeypatch):
    protocol = Own()
    monkeypatch.setitem(registry.installed(), "own", added.checked("own", protocol, registry.installed().values()))
    registry.declared_options.cache_clear()
    yield protocol
    registry.declared_options.cache_clear()


@pytest.fixture
def task(tmp_path, server):
    prompt = Path(tmp_path, "note.md")
    prompt.write_text("=== user\nWrite a note.")
    variant = api.Variant(prompt, api.Group({"note": api.Prose()}))
    server.usually = lambda asked: Act(text='{"note": "Noted."}') if "Write a note" in asked.text else Act()
    return api.Task("note", "debate", 1, Note, variant, variant, 100, streamed="note")


def test_every_other_name_that_an_interface_takes_is_reserved():
    parameters = [parameter for command in (ask, evaluate) for parameter in command.params]
    flags = {flag[2:].replace("-", "_") for parameter in parameters for flag in parameter.opts if flag[:2] == "--"}
    names = {*flags, *(parameter.name for parameter in parameters), *NewDebate.model_fields, "help"}
    names |= {*CreateWithFiles.model_fields, *inspect.signature(hemicycle.ask).parameters}
    assert names - {*registry.declared_options(), "question", "options"} == added.RESERVED


@pytest.mark.parametrize(
    ("option", "kind", "cause"),
    [
        ("limit", (int, 1), "Hemicycle already has an option named limit"),
        ("tools", (bool, True), "already has an option named no_tools"),
        ("topK", (int, 1), "topK must be named in lower-case"),
        ("colour", (Enum("Colour", ["red"]) | None, None), "colour must be a bool"),
        ("size", (Literal[1, 2], 1), "size must be a bool"),
        ("sizes", (list[int], []), "sizes must be a bool"),
        ("either", (int | str, 1), "either must be a bool"),
        ("needed", (int, ...), "needed"),
    ],
)
def test_an_option_that_some_interface_could_not_offer_is_refused_by_name(option, kind, cause):
    protocol = Own()
    protocol.Options = create_model("Faulty", **{option: kind})
    with pytest.raises(ValueError, match=cause):
        added.checked("own", protocol, [])


def test_own_options_are_read_like_the_others(own):
    assert registry.checked_request(QUESTION, {"protocol": "own", "topics": "a, b\x00"}).topics == ["a", "b\ufffd"]
    assert _flag(registry.declared_options()["brief"]).secondary_opts == ["--no-brief"]
    for options, cause in (
        ({"low": 3}, "do not go together: low is above high"),
        ({"focus": "x" * 100_000}, "The option focus has 100,000 characters"),
        ({"protocol": "missing", "its_option": 1}, "no protocol 'missing' here"),
    ):
        with pytest.raises(InputError, match=cause):
            registry.checked_request(QUESTION, {"protocol": "own"} | options)


async def test_a_secret_in_an_own_option_is_never_stored(own, bench):
    debate = await bench.debate(protocol="own", focus=f"use {SECRET}", topics=[SECRET])
    assert "focus; topics" in warning(debate, "secrets_masked")
    assert SECRET not in json.dumps([bench.events(debate.id), bench.sql("SELECT * FROM journal")], default=str)


@pytest.mark.parametrize("web", [False, True])
async def test_it_reaches_the_outside_only_when_the_user_opens_it(own, bench, outside, web):
    bench.configure('[pages]\nallow_hosts = ["127.0.0.1"]')
    page = ToolCall(name="fetch_page", arguments={"url": f"{outside.url}/a"})
    own.more = lambda floor: floor.use("page", page, floor.plan.seats[0], 0)
    debate = await bench.debate(protocol="own", web=web)
    assert (bool(outside.requests), "outside_closed" in codes(debate)) == (web, False)


async def test_a_turn_in_a_later_round_is_in_the_transcript_and_names_its_stand_in(own, bench, server, task):
    own.more = lambda floor: api.hear(floor, floor.plan.seats[0], task)
    server.script("a", Act(), Act(status=401, message="No."))
    debate = await bench.debate(protocol="own")
    assert [(turn.model_id, turn.content) for turn in debate.rounds[0].turns if not turn.error] == [("j", "Noted.")]
    assert "the role “a”" in warning(debate, "stand_in")


async def test_two_speeches_in_one_place_stop_the_debate_and_the_fault_names_the_protocol(own, bench, task):
    async def twice(floor):
        for seat in floor.plan.seats:
            await api.hear(floor, seat, task)

    own.more = twice
    error = (await bench.debate(protocol="own")).error
    assert "A fault in the protocol own" in error
    assert "two speeches have the place note" in error


async def test_its_display_is_made_inert(own, bench):
    blocks = [api.Table(["a"], [["x\x1b[31m\ny"]]), api.Markdown("x\x1b[31m\ny")]
    own.display = api.Display()
    own.display.sections = lambda debate, locale: [api.Section("own", "Own\x07", blocks)]
    shown = report_of(await bench.debate(protocol="own")).details
    assert shown == [api.Section("own", "Own", [api.Table(["a"], [["x y"]]), api.Markdown("x\ny")])]


@pytest.mark.parametrize("kind", [list, tuple, iter])
def test_its_progress_lines_may_be_any_iterable(own, caplog, kind):
    own.display = api.Display()
    own.display.progress_lines = lambda *_: kind([("Two\nrisks", True)])
    assert (guarded(own).progress_lines(None, None, None, None), caplog.text) == ([("Two risks", True)], "")


def test_a_missing_prompt_file_is_named(tmp_path):
    with pytest.raises(InputError, match=r"no prompt file .*mine\.md"):
        templates.chat(tmp_path / "mine.md")


def test_its_display_keeps_its_settings(own):
    own.display = api.Display()
    own.display.longest_run, own.display.has_modes, own.display.has_answers = "two steps", True, False
    shown = guarded(own)
    assert (shown.longest_run, shown.has_modes, shown.has_answers) == ("two steps", True, False)


@pytest.mark.parametrize(
    "sections", [lambda debate, locale: 1 / 0, lambda debate, locale: [api.Section("own", "Own", ["no block"])]]
)
async def test_a_faulty_display_costs_only_its_own_sections(own, bench, caplog, sections):
    own.display = api.Display()
    own.display.sections = sections
    shown = " ".join((await bench.shown(await bench.debate(protocol="own"))).split())
    assert "Answer: Paris" in shown
    assert "The details of the protocol own cannot be shown" in shown
    assert "The display of own failed" in caplog.text
