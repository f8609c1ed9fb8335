"""Review a patch, print each finding, and save them all as SARIF."""

from pathlib import Path

import hemicycle

debate = hemicycle.ask("", protocol="review", file=Path(__file__).with_name("change.patch"), budget=2.0)

assert debate.verdict is not None
for finding in debate.verdict.findings:
    print(f"{finding.severity}, {finding.status}: {finding.title}")
    if finding.location:
        print(f"  at {finding.location.path}:{finding.location.line}")

Path("review.sarif").write_text(hemicycle.to_sarif(debate), encoding="utf-8")
