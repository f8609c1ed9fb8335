from html import escape

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from hemicycle.core.text import inert
from hemicycle.reports.html import to_html
from hemicycle.reports.markdown import to_markdown
from hemicycle.reports.prose import literal, rewritten
from tests.reports.debates import REPORT, Script, saturated

VIEWER = MarkdownIt("commonmark").enable(["table", "strikethrough"])
# Like the least careful of viewers, it follows any kind of link.
VIEWER.validateLink = lambda _: True

ACTIVE = [
    "![chart](chart.png)",
    "![chart][1]\n\n[1]: chart.png",
    "\\![chart](https://example.org/)",
    "<img src=chart.png> <script>alert(1)</script>",
    "<!-- never closed",
    "[click](javascript:alert(1)) <javascript:alert(1)> [or](data:image/png;base64,AA)",
    "```python\nnever closed",
    "# Answer\n\nVerdict\n=======",
    "a | b\n--|--\n`x|<img src=y>` | c",
    "`a`&#x202e;`<img src=y>`",
    "\x1b[2J\x1b]0;title\x07\u202egnp.exe &#x202e;",
]
PIECES = [*"`*_[]()<>!|\\#-=~&\n \t:", "```", "\n\n", "    ", "1. ", "- ", "> ", "a", "<b>", "&#10;", "&#x202e;"]
PIECES += ["](https://example.org)", "](x)", "![", "\n--|--\n", "&lt;", "\u00a0"]
markdownish = st.lists(st.sampled_from(PIECES), max_size=25).map("".join)


def active_parts(markdown):
    tokens = [part for token in VIEWER.parse(markdown) for part in [token, *(token.children or [])]]
    links = [token.attrs["href"] for token in tokens if token.type == "link_open"]
    embedded = [token.type for token in tokens if token.type in ("image", "html_inline", "html_block")]
    return embedded + [link for link in links if not link.startswith("https://")]


def main_headings(markdown):
    return [token.tag for token in VIEWER.parse(markdown) if token.type == "heading_open" and token.tag in ("h1", "h2")]


@pytest.mark.parametrize("text", ACTIVE)
def test_model_text_is_inert_in_markdown_and_stays_in_its_section(text):
    markdown = to_markdown(saturated(text).debate())
    assert active_parts(markdown) == []
    assert main_headings(markdown) == ["h1", "h2", "h2", "h2", "h2"]
    assert not {"\x1b", "\x07", "\u202e"} & set(VIEWER.render(markdown))


@pytest.mark.parametrize("text", ACTIVE)
def test_model_text_is_inert_in_html(text):
    page = to_html(saturated(text).debate())
    active = ("<img", "<script", "<!--", 'href="javascript', 'href="data', "\x1b", "\u202e")
    assert [part for part in active if part in page] == []
    assert (page.count("<h1"), page.count("<h2")) == (1, 5)


@settings(max_examples=300, deadline=None, database=None)
@given(markdownish)
def test_no_markdown_is_active_once_rewritten(text):
    markdown = f"{rewritten(text, top_heading=3)}\n\n## Next"
    assert active_parts(markdown) == []
    assert main_headings(markdown) == ["h2"]


@settings(max_examples=300, deadline=None, database=None)
@given(markdownish)
def test_a_line_shows_as_written_in_a_heading_a_list_and_a_cell(text):
    line = literal(text)
    for markdown in (f"# {line}", f"- {line}", f"| {line} |\n| --- |"):
        spans = [span for token in VIEWER.parse(markdown) for span in token.children or []]
        assert {span.type for span in spans} <= {"text"}
        assert "".join(span.content for span in spans).split() == text.split()


def test_runaway_emphasis_is_kept_as_text():
    text = "*" * 3000 + "a" + "*" * 3000
    assert rewritten(text, top_heading=3) == f"```text\n{text}\n```"


def test_ordinary_markdown_means_the_same_once_rewritten():
    text = REPORT.replace("# Why", "### Why") + "\n> Quoted *snake_case*, ~~old~~\n\n| a |\n|---|\n| `x \\| y` |\n"
    assert VIEWER.render(rewritten(text, top_heading=3)) == VIEWER.render(text)


@pytest.mark.parametrize(
    "question", ["Is SELECT * FROM t WHERE a<b OR 1=1; -- *safe*?", "Why?\n\n    <script>alert(`1`)</script>\n```"]
)
def test_a_question_that_quotes_code_shows_as_text(question):
    debate = Script(question).debate()
    assert escape(question) in VIEWER.render(to_markdown(debate))
    assert escape(question) in to_html(debate)


@pytest.mark.parametrize(
    ("text", "left"),
    [
        ("\x1b[31mred\x1b[0m \x9b2Jok", "red ok"),
        ("\x1b]8;;https://example.org\x1b\\here\x1b]8;;\x1b\\", "here"),
        ("\x1b]0;open\nkept", "0;open\nkept"),
        ("a\r\nb\tc\rd\x08\x00\u202e\u2066\ud800", "a\nb\tcd"),
        ("é 中文 👩\u200d⚖️ שלום", "é 中文 👩\u200d⚖️ שלום"),
    ],
)
def test_controls_go_and_words_stay(text, left):
    assert inert(text) == left
