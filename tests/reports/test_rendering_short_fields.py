import pytest

from hemicycle.core.locale import say
from hemicycle.reports.html import to_html
from hemicycle.reports.markdown import to_markdown
from tests.cli.terminal.screens import printed
from tests.reports.debates import SEATS, Script, opened
from tests.reports.test_keeping_text_inert import VIEWER

FIELDS = ["summary", "recommendation", "dissent", "would_change_if", "key_insights", "thesis", "arguments"]


def with_field(field, text, language="en"):
    value = {field: [text, "Another."] if field in ("key_insights", "arguments") else text}
    if field in ("thesis", "arguments"):
        return opened(language, **value).verdict("Redis").debate()
    return opened(language).verdict("Redis", **value).debate()


def pages(debate):
    return to_html(debate), VIEWER.render(to_markdown(debate))


@pytest.mark.parametrize("language", ["en", "fr"])
@pytest.mark.parametrize("field", FIELDS)
def test_emphasis_code_and_lists_are_rendered(field, language):
    debate = with_field(field, "Be **firm** with `ack`:\n- one\n- two", language)
    for page in pages(debate):
        assert "Be <strong>firm</strong> with <code>ack</code>" in page
        assert "<li>one</li>" in page
    assert "Be firm with ack:" in printed(debate)
    assert "• two" in printed(debate)


@pytest.mark.parametrize("field", FIELDS)
@pytest.mark.parametrize("text", ["1984.", "It is 2*3*4, or 2**3**4.", "# of jobs"])
def test_a_sentence_that_only_looks_like_markdown_is_whole(field, text):
    debate = with_field(field, text)
    assert all(text in shown for shown in (*pages(debate), printed(debate)))


def test_answers_stay_plain_beside_rendered_text():
    script = Script().next_round().turn("A", "Yes").turn("B", "__init__").turn("C", "`x`", thesis="So **firm**.")
    quote = say("seats_dissent", "en", model=SEATS["B"].id, answer="__init__", when="the opening", case="It runs.")
    debate = script.verdict("Yes", dissent=quote).debate()
    for shown in (*pages(debate), printed(debate)):
        assert "argued for “__init__”" in shown
        assert "holds “`x`”: So" in shown
        assert "**firm" not in shown
