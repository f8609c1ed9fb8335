"""A second review."""

from hemicycle import Attachment
from tests.protocols.review.panel import (
    AFTER,
    BEFORE,
    INJECTION,
    QUERY,
    UNTESTED,
    added,
    finding,
    places,
    refutation,
    review,
    seat,
    usual_panel,
)


async def test_a_second_review_says_what_is_fixed_open_and_new_and_ids_last(bench, server, repository):
    usual_panel(server)
    first = await review(bench)
    repository.write(
        {"app/db.py": "# A line more.\n\n" + AFTER.replace(QUERY, "db.find(name)").replace("return 0", "return 1 / 0")}
    )
    reworded = finding(
        "Deleting needs no admin any more", "if not user.is_admin:", detail="The admin check was removed."
    )
    seat(server, "a", [finding("Division by zero", "1 / 0", "critical"), reworded])
    seat(server, "b", stances={"Division by zero": "holds"})
    seat(server, "c")
    second = await review(bench, follow_up=first.id)
    assert [(one.id, one.since) for one in second.verdict.findings] == [("F4", "new"), ("F2", "open"), ("F3", "open")]
    assert [one.id for one in second.details.fixed] == ["F1"]
    assert second.verdict.answer.endswith("1 fixed")
    assert not any("SQL injection" in one.text for one in server.requests[7:])

    for model in "abc":
        seat(server, model, stances={UNTESTED["title"]: refutation()})
    third = await review(bench, follow_up=second.id)
    assert [(one.id, one.status) for one in third.verdict.findings] == [("F4", "confirmed"), ("F2", "confirmed")]
    assert [one.id for one in third.details.fixed] == ["F3"]


async def test_a_fault_that_nobody_raises_again_stays_open_at_its_new_line(bench, server, repository):
    usual_panel(server)
    first = await review(bench)
    repository.write({"app/db.py": "# One.\n# Two.\n" + AFTER})
    for model in "abc":
        seat(server, model)
    second = await review(bench, follow_up=first.id)
    assert (second.verdict.findings[0].status, places(second)[0]) == ("corroborated", ("app/db.py", "new", 7))
    assert second.details.fixed == []


async def test_a_check_that_is_put_back_is_fixed(bench, server, repository):
    usual_panel(server)
    first = await review(bench)
    repository.write(
        {
            "app/db.py": AFTER.replace(
                "    db.delete", "    if not user.is_admin:\n        raise PermissionError(key)\n    db.delete"
            )
        }
    )
    for model in "abc":
        seat(server, model)
    assert [one.id for one in (await review(bench, follow_up=first.id)).details.fixed] == ["F2"]


async def test_other_material_fixes_nothing(bench, server, repository):
    usual_panel(server)
    first = await review(bench)
    for model in "abc":
        seat(server, model)
    second = await review(bench, "--- a/x.py\n+++ b/x.py\n@@ -1 +1 @@\n-a = 1\n+a = 2\n", follow_up=first.id)
    assert (second.details.fixed, [one.id for one in second.details.unseen]) == ([], ["F1", "F2"])


def silent(server):
    for model in "abc":
        seat(server, model)


def ids(findings):
    return [one.id for one in findings]


async def test_a_finding_that_was_out_of_sight_comes_back(bench, server, repository):
    usual_panel(server)
    first = await review(bench)
    silent(server)
    second = await review(bench, added("x.py", "a = 1"), follow_up=first.id)
    assert ids((await review(bench, follow_up=second.id)).verdict.findings) == ["F1", "F2", "F3"]


async def test_another_hunk_of_the_file_or_another_of_the_documents_fixes_nothing(bench, server, repository):
    usual_panel(server)
    first = await review(bench)
    silent(server)
    later = "--- a/app/db.py\n+++ b/app/db.py\n@@ -17 +17 @@\n-    return 0\n+    return 1\n"
    assert (await review(bench, later, follow_up=first.id)).details.fixed == []

    usual_panel(server)
    files = [Attachment("db.py", AFTER), Attachment("other.py", "x = 1\n")]
    first = await review(bench, file=files)
    silent(server)
    assert ids((await review(bench, file=files[1:], follow_up=first.id)).details.unseen) == ["F1"]
    assert ids((await review(bench, file=Attachment("db_v2.py", BEFORE), follow_up=first.id)).details.fixed) == ["F1"]


async def test_a_formatter_or_a_check_added_elsewhere_fixes_nothing_and_a_revert_fixes_all(bench, server, repository):
    usual_panel(server)
    first = await review(bench)
    silent(server)
    formatted = AFTER.replace("db.run(", "db.run(\n        ").replace(
        "    return 0", "    if not user.is_admin:\n        return 0"
    )
    repository.write({"app/db.py": formatted})
    assert ids((await review(bench, follow_up=first.id)).verdict.findings) == ["F1", "F2", "F3"]
    repository.write({"app/db.py": BEFORE, "app/views.py": "x = 1\n"})
    assert ids((await review(bench, follow_up=first.id)).details.fixed) == ["F1", "F2"]


async def test_a_grave_finding_is_not_lost_to_a_remark_on_its_line_nor_weakened_by_one_voice(bench, server, repository):
    usual_panel(server)
    first = await review(bench)
    for again in (finding("SQL text is hard to read", QUERY, "low"), INJECTION):
        silent(server)
        seat(server, "a", [again])
        top = (await review(bench, follow_up=first.id)).verdict.findings[0]
        assert (top.id, top.title, top.severity, top.status) == ("F1", "SQL injection", "critical", "corroborated")
