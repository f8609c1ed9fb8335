import html
import re

import pytest

from hemicycle.reports.html import to_html
from hemicycle.reports.markdown import to_markdown
from tests.cli.terminal.screens import printed
from tests.reports.test_keeping_text_inert import VIEWER


@pytest.fixture(params=[to_markdown, to_html, printed], ids=["markdown", "html", "terminal"])
def show(request):
    return lambda script: " ".join(request.param(script.debate()).replace("&nbsp;", " ").split())


def _text_of(page):
    return html.unescape(re.sub(r"<style>.*</style>|<[^>]*>", "", page, flags=re.S))


@pytest.fixture(params=["markdown", "html", "terminal"])
def read(request):
    """Like `show`, but only the words that a reader sees."""
    display = {
        "markdown": lambda debate: _text_of(VIEWER.render(to_markdown(debate))),
        "html": lambda debate: _text_of(to_html(debate)),
        "terminal": printed,
    }[request.param]
    return lambda script: " ".join(display(script.debate()).split())
