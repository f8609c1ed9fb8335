"""The built-in tools, as models are told of them."""

from hemicycle.core.tools import BUILT_IN_OUTSIDE, CALCULATOR, DATETIME, FETCH_PAGE, LEGIFRANCE, WEB_SEARCH, ToolSpec


def _spec(name: str, description: str, required: list[str], **properties: dict[str, object]) -> ToolSpec:
    return ToolSpec(
        name=name,
        description=description,
        parameters={"type": "object", "properties": properties, "required": required},
        outside=name if name in BUILT_IN_OUTSIDE else None,
    )


def _text(description: str) -> dict[str, object]:
    return {"type": "string", "description": description}


def _whole(description: str) -> dict[str, object]:
    return {"type": "integer", "description": description}


_ALL = [
    _spec(
        CALCULATOR,
        "Work out an arithmetic expression exactly. Use it for any figure that you would otherwise compute yourself.",
        ["expression"],
        expression=_text(
            "Numbers with + - * / ^ mod ! and brackets; pi, e; sqrt, ln, log10, exp, sin, cos, tan, abs, round, "
            "min, max, sum, mean, median, comb. 5% means 0.05. No units or variables."
        ),
    ),
    _spec(
        DATETIME,
        "Give the current date, weekday and time. It can also move a date, or count the days between two.",
        [],
        timezone=_text("Such as Europe/Paris or UTC+2. By default, the user's."),
        date=_text("YYYY-MM-DD, to start from this day instead of today."),
        add_months=_whole("Months to add; negative to go back."),
        add_days=_whole("Days to add; negative to go back."),
        until=_text("YYYY-MM-DD, to count the days up to this one."),
    ),
    _spec(
        WEB_SEARCH,
        "Search the web. Gives titles, addresses and short snippets. A failed search is no proof that nothing exists.",
        ["query"],
        query=_text("A few keywords, in the language of the pages that you want."),
    ),
    _spec(
        FETCH_PAGE,
        "Read the text of a public web page or PDF.",
        ["url"],
        url=_text("A full http or https address."),
    ),
    _spec(
        LEGIFRANCE,
        "Search French law on Légifrance. Gives the full text of the best articles or rulings, with their dates.",
        ["query"],
        query=_text("A few keywords in French."),
        code=_text("The full name of a code, such as Code civil or Code du travail."),
        article=_text("An article's number, such as 1240 or L1234-5."),
        collection={
            **_text("codes by default. laws has statutes and decrees; administrative, administrative courts' rulings."),
            "enum": ["codes", "laws", "case_law", "administrative"],
        },
        date=_text("YYYY-MM-DD, for codes and laws as they stood on that day. By default, today."),
    ),
]
PISTE_KEYS = ("PISTE_CLIENT_ID", "PISTE_CLIENT_SECRET")
SPECS = {spec.name: spec for spec in _ALL}
EXAMPLES = {
    CALCULATOR: '{"expression": "1200 * 1.05^3"}',
    DATETIME: '{"timezone": "Europe/Paris"} or {"date": "2026-01-31", "add_days": 90}',
    WEB_SEARCH: '{"query": "euro area inflation 2025"}',
    FETCH_PAGE: '{"url": "https://example.org/page"}',
    LEGIFRANCE: '{"query": "préavis de licenciement", "code": "Code du travail"}',
}
