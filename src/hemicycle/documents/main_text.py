"""The main text of a web page, as its styles show it."""

import warnings

from lxml import etree

from hemicycle.core import marks
from hemicycle.core.text import one_line
from hemicycle.documents.content import Content, read_text
from hemicycle.documents.html import as_shown
from hemicycle.documents.looks import Unseen

# trafilatura's downloader, which is never used, prints this when it is imported.
warnings.filterwarnings("ignore", message="SOCKS support in urllib3")
from trafilatura import extract  # noqa: E402


def main_text(raw: bytes, charset: str | None) -> Content:
    """Its text is empty if none stands out."""
    source, caveats = read_text(raw, charset)
    root = as_shown(source, unseen := Unseen())
    # Their text is marked already, and trafilatura would drop or mark it in its own way.
    etree.strip_tags(root, "del", "s", "strike", "sup", "sub")
    try:
        # Given bytes, it would unpack any that are compressed, past our limit.
        text = extract(etree.tostring(root, method="html", encoding="unicode"), include_comments=False)
    except (ValueError, RecursionError):
        text = None
    title = one_line(next((one.text or "" for one in root.iter("title")), ""), 200)
    return Content(marks.joined(text or ""), caveats + unseen.caveats()[:1], title=title)
