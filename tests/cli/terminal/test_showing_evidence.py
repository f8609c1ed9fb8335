import pytest

from hemicycle.cli.terminal.tables import print_estimate, print_list
from hemicycle.core import events as e
from hemicycle.core.debate import DebateList, Estimate, Usage
from hemicycle.core.fold import first_summary
from tests.cli.terminal.screens import console
from tests.cli.terminal.test_laying_out import lines
from tests.reports.debates import Script
from tests.reports.sourced import INVENTED, NOTICE, council, documented, research, source


def verdict(script, **options):
    return " ".join(" ".join(lines(script, **options)).split())


def test_a_council_leads_with_its_short_version_and_points_to_the_rest():
    shown = verdict(council())
    assert shown.startswith("Answer: Yes, with notice ")
    assert "• Ninety days" in shown
    assert "Clause 12 gives" not in shown
    assert "Full report: hemicycle debate export 3f9a1c2e -o report.html" in shown


def test_a_council_with_no_answer_says_so_above_its_short_version():
    shown = verdict(council(answer=None).learn(short_version="Nothing settles it."))
    assert shown.startswith("Answer: No answer was chosen No consensus. Nothing settles it.")


def test_a_caveat_comes_first_and_follows_the_answer_when_that_is_repeated():
    shown = lines(council(caveat="Nothing could be had."), terminal=True)
    assert shown[0] == "Caution: Nothing could be had."
    assert shown[-1].endswith("Answer: Yes, with notice (see the caution above)")


def test_a_folder_and_a_search_are_counted_but_for_what_matters():
    script = documented(report="See [S300] and [S3].")
    for number in range(100, 400):
        flaws = {"caveats": ["It was cut."]} if number >= 390 else {}
        script.add(e.SourceAdded, source=source(number, title=f"src/{number}.py", coverage="whole", **flaws))
    shown = verdict(script)
    assert len(lines(script)) < 70
    assert shown.count("It was cut.") == 10
    assert all(words in shown for words in ("S300 src/300.py", "https://example.org/lease/3", "S390 src/390.py"))
    assert "289 attachments, 11 sources from tools." in shown


def test_unverified_quotes_are_not_crowded_out():
    quotes = [NOTICE.model_copy(update={"page": page}) for page in range(1, 9)]
    invented = [INVENTED.model_copy(update={"quote": f"Invention {number}"}) for number in range(4)]
    shown = verdict(documented(quotes=[*quotes, *invented], by_seat=[]))
    assert (shown.count("Quote checked ["), shown.count("Quote not found [")) == (2, 3)
    assert "7 more quotes (not found: 1)" in shown


def test_a_long_quote_keeps_its_end():
    shown = verdict(documented(quotes=[NOTICE.model_copy(update={"quote": "word " * 200 + "or not."})]))
    assert shown.count("word") < 70
    assert "[…]" in shown
    assert "or not.”" in shown


def test_a_quote_under_a_claim_is_not_given_again():
    assert verdict(research()).count("Either party may terminate") == 1


def estimated(script, **fields):
    debate, screen = script.debate(), console()
    known = {"protocol": debate.protocol, "participants": debate.participants, "expected": Usage(), "worst": Usage()}
    print_estimate(screen, Estimate(mode="parallel", max_rounds=2, judge="acme/Birch", **known, **fields))
    return " ".join(screen.file.getvalue().split())


def test_a_dry_run_names_the_protocol_its_roles_attachments_and_tools():
    files = [source(number, title=f"{number}.txt") for number in range(1, 40)]
    scan = source(40, pages=9, pages_without_text=[2, 3])
    shown = estimated(research(), sources=[*files, scan], tools=["web_search", "calculator"])
    assert "Protocol research, at most 2 passes Roles Planner Alder" in shown
    assert "S40 lease.pdf (9 pages, 9,000 characters) Pages with no text: 2–3. and 32 more (288,000" in shown
    assert "Tools web_search, calculator" in shown
    assert "Tools none" in estimated(council())


@pytest.mark.parametrize(("other", "named"), [(Script(), False), (council(), True)])
def test_a_list_names_protocols_only_when_one_is_not_a_debate(other, named):
    screen = console()
    print_list(screen, DebateList(debates=[first_summary(each.events[0]) for each in (Script(), other)], total=2))
    assert ("Protocol" in screen.file.getvalue(), "council" in screen.file.getvalue()) == (named, named)
