import pytest

from hemicycle.reports.html import to_html
from hemicycle.reports.markdown import to_markdown
from tests.terminal.screens import printed


@pytest.fixture(params=[to_markdown, to_html, printed], ids=["markdown", "html", "terminal"])
def show(request):
    return lambda script: " ".join(request.param(script.debate()).replace("&nbsp;", " ").split())
