"""A debate as one web page that needs nothing else, and loads nothing."""

from functools import cache
from pathlib import Path

import nh3
from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup

from hemicycle.core.debate import Debate
from hemicycle.reports import prose
from hemicycle.reports.charts import benches, charts
from hemicycle.reports.outline import outline, particulars, title
from hemicycle.reports.transcript import course, sittings
from hemicycle.reports.voice import Voice

_BLOCK_TAGS = {"p", "h3", "h4", "h5", "h6", "ul", "ol", "li", "blockquote", "pre", "hr"}
_TABLE_TAGS = {"table", "thead", "tbody", "tr", "th", "td"}
_SPAN_TAGS = {"a", "br", "code", "em", "s", "strong"}


def to_html(debate: Debate) -> str:
    voice, held = Voice(debate.language), sittings(debate)
    heading, question = title(debate)
    page = _templates().get_template("debate.html")
    return page.render(
        say=voice.say,
        language=debate.language or voice.say("language"),
        heading=heading,
        question=question,
        told=outline(debate),
        benches=benches(debate),
        sittings=held,
        course=course(held),
        charts=charts(debate, held),
        particulars=particulars(debate),
    )


@cache
def _templates() -> Environment:
    templates = Environment(
        loader=FileSystemLoader(Path(__file__).parent / "page"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    templates.filters["prose"] = _prose
    return templates


def _prose(text: str, top_heading: int) -> Markup:
    parser = prose.parser()
    rendered = parser.renderer.render(prose.read(text, top_heading), parser.options, {})
    cleaned = nh3.clean(
        rendered,
        tags=_BLOCK_TAGS | _TABLE_TAGS | _SPAN_TAGS,
        attributes={"a": {"href"}, "ol": {"start"}, "th": {"style"}, "td": {"style"}},
        filter_style_properties={"text-align"},
        url_schemes={"http", "https"},
        link_rel="noopener noreferrer nofollow",
    )
    return Markup(cleaned)
