"""Measures the review protocol with scripted seats.

python -m benchmarks.reviews FILE [-m a,b,c]    replays recorded findings through it, with code's groups alone
python -m benchmarks.reviews --growth           its time and memory as a diff grows

FILE is JSON Lines with `project`, `change`, `judge`, `golden`, and `findings[{reviewer, text, matches}]`.
"""

import argparse
import asyncio
import json
import re
import tempfile
import time
import tracemalloc
from collections import Counter
from itertools import combinations
from pathlib import Path

from hemicycle import Attachment, Chamber, ScriptedModel
from hemicycle.core.text import decode


async def replayed(row, reviewers):
    """Each finding of the verdict, as the recorded ones that it holds."""
    given = [one for one in row["findings"] if one["reviewer"] in reviewers]

    def seat(name):
        # The record has no diff, so no quote. A finding's rank rides in its fix, which is not compared.
        own = [{"title": one["text"], "fix": str(rank)} for rank, one in enumerate(given) if one["reviewer"] == name]
        return ScriptedModel(name, [{"findings": own}])

    with tempfile.TemporaryDirectory() as home:
        async with Chamber(home=home) as chamber:
            options = {"models": list(map(seat, reviewers)), "file": Attachment("change", row["change"])}
            started = await chamber.create("", protocol="review", no_cross_check=True, **options)
            debate = await chamber.wait(started.id)
    assert debate.details.merged_by is None
    groups = [[given[int(author.fix)] for author in one.raised_by] for one in debate.verdict.findings]
    return given, list(zip((one.status for one in debate.verdict.findings), groups, strict=True))


async def measure(rows, reviewers):
    count = Counter()
    for row in rows:
        given, findings = await replayed(row, reviewers)
        place = {id(one): rank for rank, (_, group) in enumerate(findings) for one in group}
        count["given"] += len(given)
        count["lost"] += len(given) - len(place)
        count["known"] += len(row["golden"])
        count["panel"] += len({match for _, group in findings for one in group for match in one["matches"]})
        for name in reviewers:
            count[name] += len({match for one in given if one["reviewer"] == name for match in one["matches"]})
        for one, other in combinations((one for one in given if one["matches"]), 2):
            if one["reviewer"] != other["reviewer"]:
                count[bool(set(one["matches"]) & set(other["matches"])), place[id(one)] == place[id(other)]] += 1
        for status, group in findings:
            count[status] += 1
            count[status, "right"] += any(one["matches"] for one in group)
    return count


def report(title, count, reviewers):
    f1 = 2 * count[True, True] / max(1, 2 * count[True, True] + count[True, False] + count[False, True])
    best = max(count[name] for name in reviewers)
    rates = [count[status, "right"] / max(1, count[status]) for status in ("corroborated", "single")]
    print(
        f"{title:12} lost {count['lost']} of {count['given']}; pair F1 {f1:.2f}; "
        f"recall {count['panel'] / count['known']:.0%}, best member {best / count['known']:.0%}; "
        f"on a known fault: corroborated {rates[0]:.0%} of {count['corroborated']}, "
        f"single {rates[1]:.0%} of {count['single']}"
    )


async def replay(path, reviewers):
    rows = [json.loads(line) for line in decode(path.read_bytes()).split("\n") if line.strip()]
    for judge in dict.fromkeys(row["judge"] for row in rows):
        own = [row for row in rows if row["judge"] == judge]
        projects = dict.fromkeys(row["project"] for row in own)
        counts = {name: await measure([row for row in own if row["project"] == name], reviewers) for name in projects}
        report(judge, sum(counts.values(), Counter()), reviewers)
        for project, count in counts.items():
            report(f"  {project}", count, reviewers)


async def growth():
    """Three seats find one fault in each file of 50 lines."""

    def replies(prompt):
        faults = re.findall(r"(?m)^\+(value_(\d+)_25 = .*)", prompt)
        return {"findings": [{"title": f"Wrong {n}", "source": f"pkg/m{n}.py", "quote": quote} for quote, n in faults]}

    async def review(files):
        lines = "".join(f"+value_N_{at} = compute(rows, {at})\n" for at in range(50))
        diff = "".join(
            f"--- /dev/null\n+++ b/pkg/m{n}.py\n@@ -0,0 +1,50 @@\n" + lines.replace("N", str(n)) for n in range(files)
        )
        with tempfile.TemporaryDirectory() as home:
            async with Chamber(home=home) as chamber:
                models = [ScriptedModel(name, replies) for name in "abc"]
                started = await chamber.create("", protocol="review", models=models, file=Attachment("diff", diff))
                assert len((await chamber.wait(started.id)).verdict.findings) == files

    await review(1)
    for files in (100, 200, 400, 800):
        began = time.process_time()
        await review(files)
        seconds = time.process_time() - began
        tracemalloc.start()
        await review(files)
        megabytes = tracemalloc.get_traced_memory()[1] / 1e6
        tracemalloc.stop()
        print(f"{50 * files:6,} lines: {seconds:.1f} s of processor time, {megabytes:.0f} MB at the peak")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        "python -m benchmarks.reviews", description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("file", nargs="?", type=Path)
    parser.add_argument("-m", "--models", default="claude,gemini,copilot", help="the recorded reviewers to seat")
    parser.add_argument("--growth", action="store_true")
    arguments = parser.parse_args()
    if not (arguments.file or arguments.growth):
        parser.error("give a FILE, or --growth")
    asyncio.run(growth() if arguments.growth else replay(arguments.file, arguments.models.split(",")))
