import re
import tomllib
from pathlib import Path
from string import Formatter

import pytest

from hemicycle.core.settings import Settings
from tests.cli import reference

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]


def blocks(language):
    return [
        block for page in PAGES for block in re.findall(rf"(?ms)^```{language}\n(.*?)^```", page.read_text("utf-8"))
    ]


def test_the_command_reference_is_current():
    assert reference.PAGE.read_text("utf-8") == reference.page(), "run scripts/reference"


@pytest.mark.parametrize("example", blocks("python"), ids=lambda example: example.split("\n")[0])
def test_python_examples_run(example):
    assert "assert" in example
    exec(example, {})


@pytest.mark.parametrize("example", blocks("toml"), ids=lambda example: example.split("\n")[0])
def test_settings_examples_load(example):
    assert Settings.model_validate(tomllib.loads(example)) != Settings()


@pytest.mark.parametrize(
    "page",
    [*PAGES, ROOT / "README.fr.md", ROOT / "CHANGELOG.md", ROOT / "examples/README.md"],
    ids=lambda page: page.name,
)
def test_links_between_pages_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\(([\w./-]+\.md)?(?:#([\w-]+))?\)", page.read_text("utf-8")):
        headings = re.findall(r"(?m)^#+ (.*)", (page.parent / (path or page.name)).read_text("utf-8"))
        anchors = [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]
        assert not anchor or anchor in anchors


def test_phrases_exist_in_both_languages_with_the_same_blanks():
    def blanks(language):
        tables = tomllib.loads((ROOT / f"src/hemicycle/locales/{language}.toml").read_text("utf-8"))
        phrases = {(table, key): text for table, own in tables.items() for key, text in own.items()}
        return {key: {name for _, name, _, _ in Formatter().parse(text) if name} for key, text in phrases.items()}

    assert blanks("en") == blanks("fr")


@pytest.mark.parametrize("page", ["architecture.md", "guides/write-a-protocol.md"])
def test_the_files_that_guide_a_newcomer_exist(page):
    named = re.findall(r"`(\w+/[\w/]+\.(?:py|toml))`", (ROOT / "docs" / page).read_text("utf-8"))
    assert named
    assert [name for name in named if not (ROOT / "src/hemicycle" / name).exists()] == []
