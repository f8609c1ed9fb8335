"""On generated diffs, a quote is located at the right file, side and line, or not at all."""

import difflib

from hypothesis import given, settings
from hypothesis import strategies as st

from hemicycle.core.source import Document
from hemicycle.protocols.review.locating import Locator
from hemicycle.rules import diffs, repository
from hemicycle.rules.library import Library

TRICKY = ["", "}", "return x", "return x + 1", "- item", "-- comment", "++i", "+ y", "x = 1", "max = 10", "@@ -1 +1 @@"]
LINE = st.tuples(
    st.sampled_from(["", "    ", "\t"]), st.sampled_from(TRICKY) | st.integers(0, 400).map("call_{}()".format)
).map("".join)
FILE = st.lists(st.tuples(st.sampled_from("      +-"), LINE), min_size=1, max_size=40)
FILES = st.dictionaries(st.sampled_from(["a.py", "b/a.py", "a/é t.py", "b.py"]), FILE, min_size=1)
EXAMPLES = settings(max_examples=400, deadline=None, derandomize=True, database=None)


def sides_of(files):
    return {
        path: {side: [text for sign, text in lines if sign != other] for side, other in (("old", "+"), ("new", "-"))}
        for path, lines in files.items()
    }


def diff_of(sides, context=3):
    hunks = (
        difflib.unified_diff(one["old"], one["new"], f"a/{path}", f"b/{path}", n=context, lineterm="")
        for path, one in sides.items()
    )
    return "".join(f"{line}\n" for lines in hunks for line in lines)


def locator_of(sides, with_repository):
    documents = {"S1": Document(title="d", address="d", text=diff_of(sides), has_lines=True)}
    if with_repository:
        documents["S2"] = repository.as_document(
            "r", {path: "\n".join(one["new"]) + "\n" for path, one in sides.items() if one["new"]}
        )
    return Locator(Library(documents))


def flat(lines):
    return " ".join(" ".join(lines).split())


@EXAMPLES
@given(FILES, st.booleans(), st.data())
def test_a_quote_is_at_its_own_lines_or_has_none(files, with_repository, data):
    sides = sides_of(files)
    path = data.draw(st.sampled_from(sorted(sides)))
    side = data.draw(st.sampled_from(["new", "old"]))
    own = diffs.parse(diff_of({path: sides[path]}))
    shown = [line for line in own.files[0].lines if getattr(line, side)] if own else []
    if not shown:
        return
    start = data.draw(st.integers(0, len(shown) - 1))
    lines = [line for line in shown[start : start + data.draw(st.integers(1, 3))] if line.hunk == shown[start].hunk]
    if not (lines[0].text.strip() and lines[-1].text.strip()):
        return
    signed, named = data.draw(st.booleans()), data.draw(st.sampled_from([path, "S1", "", "nothing.py"]))
    quote = "\n".join(line.sign * signed + line.text for line in lines).strip()
    place = locator_of(sides, with_repository).locate(named, quote)

    side = "old" if any(line.sign == "-" for line in lines) else "new"
    truth = (path, side, getattr(lines[0], side), getattr(lines[-1], side))
    words = [line.text.strip() for line in lines]
    everywhere = [text.strip() for some in files.values() for _, text in some]
    is_unique = any(word.startswith("call_") and everywhere.count(word) == 1 for word in words)
    is_unique &= all(word.startswith("call_") for word in words)
    found = place and place.location
    if is_unique:
        assert (found.path, found.side, found.line, found.end_line) == truth
    elif found and found.line:
        # The same words stand elsewhere too. Wherever it is put, they are there.
        there = flat(sides[found.path][found.side or "new"][found.line - 1 : found.end_line])
        readings = [
            flat(words),
            flat([quote]),
            flat(line[1:] if line[:1] in "+-" else line for line in quote.split("\n")),
        ]
        # A passage of one side may have lines of the other inside it.
        spans_a_change = len({line.sign for line in place.code if line.quoted}) > 1
        ends = (quote.split()[0].lstrip("+-"), quote.split()[-1].lstrip("+-"))
        assert any(reading in there for reading in readings) or (spans_a_change and any(end in there for end in ends))


@EXAMPLES
@given(FILES, st.booleans(), st.sampled_from(["call_999()", "return y", "ax = 1", "call_1"]))
def test_words_that_are_not_there_are_not_found(files, with_repository, quote):
    sides = sides_of(files)
    if diff_of(sides) and not (quote == "call_1" and "call_1()" in str(files)):
        assert locator_of(sides, with_repository).locate("S1", quote) is None


@EXAMPLES
@given(FILE)
def test_hunks_within_their_file_give_back_both_versions(lines):
    sides = sides_of({"a.py": lines})
    if (diff := diffs.parse(diff_of(sides))) and sides["a.py"]["new"]:
        whole = diffs.within_file(diff.files[0], "\n".join(sides["a.py"]["new"]) + "\n").lines
        for side, texts in sides["a.py"].items():
            assert [(getattr(line, side), line.text) for line in whole if getattr(line, side)] == list(
                enumerate(texts, 1)
            )


def test_a_repeated_line_gets_no_line_unless_its_sign_or_its_neighbour_tells():
    sides = sides_of(
        {
            "a.py": [
                (" ", "first()"),
                (" ", "close()"),
                ("+", "second()"),
                ("+", "close()"),
                ("-", "moved()"),
                ("+", "  moved()"),
            ]
        }
    )
    locator = locator_of(sides, False)
    found = {
        quote: locator.locate("a.py", quote).location
        for quote in ("close()", "+close()", "first()\nclose()", "moved()", "-moved()")
    }
    assert [(one.side, one.line) for one in found.values()] == [
        (None, None),
        ("new", 4),
        ("new", 1),
        ("new", 5),
        ("old", 3),
    ]


def test_a_part_of_a_changed_line_does_not_pass_for_a_whole_line_elsewhere():
    sides = sides_of({"a.py": [(" ", "return None"), *[(" ", "pass")] * 9, ("+", "return None or cache")]})
    location = locator_of(sides, True).locate("a.py", "return None").location
    assert (location.line, location.in_doubt) == (None, True)
