import re

import pytest

from hemicycle.core import events as e
from hemicycle.core.call import ToolCall, ToolResult
from hemicycle.core.locale import Locale
from hemicycle.core.source import Evidence
from hemicycle.reports.html import to_html
from hemicycle.reports.markdown import to_markdown
from hemicycle.reports.sources import coverage, page_ranges, verdict_quotes
from hemicycle.reports.transcript import tool_uses
from tests.cli.terminal.screens import printed
from tests.reports.debates import opened
from tests.reports.sourced import CAP, INVENTED, NOTICE, documented, source, steeped
from tests.reports.test_keeping_text_inert import ACTIVE, VIEWER, active_parts, main_headings


@pytest.mark.parametrize(
    ("language", "words"),
    [
        ("en", ["Quote checked [S1 p. 12] “Either party", "not found [S1] “No penalty", "not found [S77?] “Gone”"]),
        ("fr", ["Citation vérifiée [S1 p. 12] « Either party", "introuvable [S1] « No penalty", "[S2 ligne 7]"]),
    ],
)
def test_each_quote_is_marked_and_placed(read, language, words):
    quotes = [NOTICE, INVENTED, Evidence(source="S77", quote="Gone"), CAP.model_copy(update={"line": 7})]
    shown = read(documented(language, quotes))
    assert [phrase for phrase in words if phrase not in shown] == []


def test_what_a_check_shows_is_said_once(read):
    assert read(documented()).count("not that they prove the point") == 1


def test_an_attachment_says_what_was_read_and_what_was_not(read):
    shown = read(documented())
    assert "Pages read: 1–40, 44–280." in shown
    assert "Pages with no text: 41–43. Pages not read: 281–300." in shown
    assert "Its images were not read." in shown


@pytest.mark.parametrize(
    ("fields", "said"),
    [
        ({}, "Not read."),
        ({"kind": "page"}, ""),
        ({"coverage": "whole"}, "Read in full."),
        ({"coverage": "whole", "pages": 3, "pages_without_text": [2]}, "read: 1, 3. Pages with no text: 2."),
        ({"coverage": "passages", "pages": 9, "pages_read": [4]}, "Pages not read, or only in part: 1–3, 5–9."),
        ({"coverage": "passages"}, "Most of its text may not have been read."),
        ({"coverage": "notes", "characters_read": 8999}, "Only 99% of its text is known to have been read."),
        ({"coverage": "notes", "characters_read": 9000}, "the models worked from notes on them."),
    ],
)
def test_coverage_claims_no_more_than_is_known(fields, said):
    line = " ".join(part for parts in coverage(source(1, **fields), Locale()) for part in parts)
    assert line.endswith(said)
    assert bool(line) is bool(said)


def test_scattered_pages_are_counted_past_a_limit():
    assert page_ranges([9, 1, 2, 5, 7, 10], Locale(), most=2) == "1–2, 5 and 3 more"


@pytest.mark.parametrize(
    ("own", "by_seat", "shown"),
    [([NOTICE], [CAP], 1), ([], [CAP], 1), ([NOTICE], [NOTICE, CAP, INVENTED], 3), ([INVENTED], [CAP], 2)],
)
def test_the_seats_quotes_are_added_when_the_verdict_has_none_or_one_failed(own, by_seat, shown):
    quotes = verdict_quotes(documented(quotes=own, by_seat=by_seat).debate(), Locale())
    assert [quote.remark for quote in quotes] == [""] * len(own) + ["cited by Alder (A)"] * (shown - len(own))


@pytest.mark.parametrize("export", [to_markdown, to_html])
def test_a_report_holds_every_source_with_its_hash_and_notes(export):
    debate = documented().debate()
    report = export(debate)
    assert all(entry.sha256 in report and entry.address in report for entry in debate.sources)
    assert len(re.findall(r"Clause \d+ sets a delay", report)) == 14


def test_citations_lead_to_their_sources_and_an_unknown_one_nowhere():
    page = to_html(documented(summary="Not in `[S2]`, nor [see [S2]](https://example.org/).").debate())
    assert re.search(r'\[<a href="#source-S1"[^>]*>S1 p. 12</a>; <a href="#source-S3"[^>]*>S3</a>\]', page)
    assert '[<mark title="This source does not exist.">S99?</mark>]' in page
    assert "<code>[S2]</code>" in page
    assert ">see [S2]</a>" in page
    assert set(re.findall(r'href="#(source-\w+)"', page)) <= set(re.findall(r'id="(source-\w+)"', page))


@pytest.mark.parametrize("report", ["\\[S1\\]: x.png\n\n!\\[S1\\]", "\\[S1\\](x.png)", "\\[S1\\]![](x.png)"])
def test_a_citation_never_becomes_a_link_in_markdown(report):
    assert active_parts(to_markdown(documented(report=report).debate())) == []


@pytest.mark.parametrize("address", ["javascript:alert(1)", "file:///notes.txt", "//example.org", "data:text/html,x"])
def test_only_an_address_on_the_web_is_a_link(address):
    debate = opened().add(e.SourceAdded, source=source(1, "page", "Notes", address)).debate()
    for page in (to_html(debate), VIEWER.render(to_markdown(debate))):
        assert address in page
        assert re.findall(r'href="[^#]', page) == []


def test_a_turn_shows_its_tool_calls_and_their_failures(read):
    shown = read(documented())
    assert "web_search “lease penalty” → S2–S4" in shown
    assert "fetch_page “https://example.org/gone” failed. The page answered 404." in shown


def test_calls_without_ids_are_paired_in_order():
    calls = [ToolCall(name="calculator", arguments={"expression": text}) for text in ("2*3", "1/0")]
    results = [ToolResult(name="calculator", text="6", cached=True), ToolResult(name="calculator", error="Undefined.")]
    uses = tool_uses([*calls, ToolCall(name="read_document", arguments={"source": "S1", "page": 2})], results, Locale())
    assert [use.line for use in uses] == [
        "calculator “2*3” → 6 (cached)",
        "calculator “1/0” failed. Undefined.",
        'read_document (source="S1", page=2) → no result',
    ]


def test_a_caveat_comes_once_and_before_the_answer(read):
    script = documented(caveat="Nothing could be had. Nobody approved.")
    shown = read(script.add(e.WarningRaised, code="sources_missing", message="Nothing could be had."))
    assert shown.count("Nothing could be had.") == 1
    assert shown.index("Nothing could be had.") < shown.index("Answer")


@pytest.mark.parametrize("protocol", ["council", "research"])
@pytest.mark.parametrize("text", [*ACTIVE, '"><img src=y> [S1]'])
def test_outside_text_is_inert_everywhere(protocol, text):
    debate = steeped(protocol, text).debate()
    markdown, page, screen = to_markdown(debate), to_html(debate), printed(debate, terminal=True)
    assert active_parts(markdown) == []
    assert main_headings(markdown) == main_headings(to_markdown(steeped(protocol, "plain").debate()))
    assert [part for part in ("<img", "<script", "<!--", 'href="javascript', 'href="data') if part in page] == []
    shown = VIEWER.render(markdown) + page + screen
    assert [code for code in ("\x1b[2J", "\x1b]", "\x07", "\u202e") if code in shown] == []
