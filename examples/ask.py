"""Ask one question, print the verdict, and save it as a web page."""

from pathlib import Path

import hemicycle

debate = hemicycle.ask(
    "Should we build our billing system, or buy one?",
    choices=["build", "buy"],
    file=Path(__file__).with_name("facts.md"),
    budget=2.0,
)

# `ask` raises DebateFailedError when it reaches no verdict.
assert debate.verdict is not None
print("Answer:", debate.verdict.answer)
print("Why:", debate.verdict.summary)
print("Dissent:", debate.verdict.dissent or "none")
for warning in debate.warnings:
    print("Warning:", warning.message)

Path("verdict.html").write_text(hemicycle.to_html(debate), encoding="utf-8")
