"""A lab's conclusions in words."""

from collections.abc import Iterable, Iterator
from typing import get_args

from hemicycle.core.blocks import Block, Heading
from hemicycle.core.data import Data
from hemicycle.core.text import one_line
from hemicycle.lab.judges.conclusions import Analysis, Bias, Conclusions, LabStatus, Qualification, Rounds
from hemicycle.lab.judges.folder import Lab
from hemicycle.lab.judges.records import Labels, Pin
from hemicycle.lab.wording import LabLocale, as_markdown
from hemicycle.reports.saving import to_json

_NAMED = 5


def lab_report(found: Data, locale: LabLocale) -> list[Block | str]:
    match found:
        case LabStatus():
            return list(_standing(found, locale))
        case Qualification():
            return list(_qualification(found, locale))
        case Analysis():
            return list(_analysis(found, locale))
        case Bias():
            return list(_bias(found, locale))
    assert isinstance(found, Rounds)
    return list(_rounds(found, locale))


def publish(lab: Lab, found: Conclusions, locale: LabLocale) -> None:
    for name, text in _files(found, locale).items():
        if text:
            lab.write(name, text)
        else:
            lab.remove(name)


def outdated(lab: Lab, found: Conclusions) -> list[str]:
    english, french = _files(found, LabLocale("en")), _files(found, LabLocale("fr"))
    return [name for name in english if lab.text(name) not in (None, english[name], french[name])]


def _files(found: Conclusions, locale: LabLocale) -> dict[str, str | None]:
    files: dict[str, str | None] = {}
    for name in Conclusions.model_fields:
        finding = getattr(found, name)
        files |= {
            f"{name}.json": finding and to_json(finding),
            f"{name}.md": finding and as_markdown(lab_report(finding, locale)),
        }
    return files


def _analysis(found: Analysis, locale: LabLocale) -> Iterator[Block | str]:
    yield Heading(locale.phrase("analysis"))
    gate = locale.percent(found.terms.least_agreement, 0)
    if found.expected:
        yield locale.phrase(f"analysis_{found.outcome}", gate=gate, missing=len(found.missing), expected=found.expected)
    else:
        yield locale.phrase("analysis_unjudged")
        return
    yield locale.grid(
        "transcript judge grades agreement result",
        (
            [
                one.name,
                row.judge,
                " ".join(g or "-" for g in row.grades),
                locale.percent(row.agreement),
                locale.passed(row.passed),
            ]
            for one in found.transcripts
            for row in one.judges
        ),
    )
    yield locale.grid(
        "transcript hypothesis vote action",
        ([one.name, one_line(one.hypothesis, 90), one.ruling.grade, one.ruling.action] for one in found.transcripts),
    )
    yield locale.phrase("voting_rule")
    if found.untempered:
        yield locale.phrase("untempered", judges=", ".join(found.untempered))


def _bias(found: Bias, locale: LabLocale) -> Iterator[Block | str]:
    yield Heading(locale.phrase("bias"))
    yield locale.phrase(f"bias_{found.outcome}")
    if not found.tests:
        return
    yield locale.grid(
        "transcript judge true masked swapped move result",
        (
            [
                test.transcript,
                test.judge,
                *("{}/{}".format(*test.scores[labels]) for labels in get_args(Labels)),
                str(test.largest_move),
                locale.passed(test.passed),
            ]
            for test in found.tests
        ),
    )
    yield locale.phrase("score_order")
    if outsiders := sorted({test.judge for test in found.tests if test.own_side is None}):
        yield locale.phrase("no_own_side", judges=", ".join(outsiders))


def _rounds(found: Rounds, locale: LabLocale) -> Iterator[Block | str]:
    yield Heading(locale.phrase("rounds"))
    for panel in found.panels:
        yield locale.phrase(
            "suggested_cap", models=", ".join(panel.models), debates=panel.debates, cap=panel.suggested_cap
        )
        yield locale.grid(
            "rounds new_arguments switches drift tokens cost",
            (
                [
                    str(cap.rounds),
                    f"{locale.number(cap.new_arguments, 1)} ({locale.percent(cap.new_share, 0)})",
                    str(cap.switches),
                    locale.percent(cap.drift, 0),
                    locale.number(cap.tokens),
                    locale.money(cap.cost_usd),
                ]
                for cap in panel.caps
            ),
        )
    yield locale.phrase("rounds_method")


def _qualification(found: Qualification, locale: LabLocale) -> Iterator[Block | str]:
    study = found.study
    yield Heading(locale.phrase("qualification", result=found.result))
    yield locale.grid(
        "criterion result failing",
        (
            [
                locale.phrase(one.name),
                locale.passed(one.passed),
                f"{len(one.failing)}/{one.checked} {_some(one.failing)}",
            ]
            for one in found.criteria
        ),
    )
    yield locale.grid(
        "transcript kind sides vote confidence later",
        (
            [
                trial.name,
                locale.phrase(f"kind_{trial.kind}"),
                " / ".join(answer for _, answer in sorted(trial.last_answers.items())),
                trial.grade,
                locale.number(trial.confidence, 2),
                trial.later_grade,
            ]
            for trial in found.trials
        ),
    )
    if found.unsteady:
        yield locale.phrase(
            "unsteady", judges=", ".join(found.unsteady), gate=locale.percent(found.terms.least_agreement, 0)
        )
    if found.untempered:
        yield locale.phrase("untempered", judges=", ".join(found.untempered))
    yield locale.phrase(
        "validity",
        models=_pins(study.models),
        judges=_pins(found.terms.judges),
        rounds=study.rounds,
        runs=study.runs,
        repeats=found.terms.repeats,
        waited=locale.duration(1000 * found.waited_seconds),
        version=study.hemicycle,
    )
    yield locale.phrase("model_labelled" if study.labels == "model-labelled" else "own_labels", count=len(study.cases))
    yield from _bias(found.bias, locale)


def _standing(found: LabStatus, locale: LabLocale) -> Iterator[Block | str]:
    yield Heading(locale.phrase("status"))
    yield locale.phrase("intact" if found.intact else "damaged", count=found.transcripts)
    yield from found.problems
    if found.outdated:
        yield locale.phrase("outdated", files=", ".join(found.outdated))
    if found.qualifying and found.intact:
        yield locale.phrase("qualifying")
    if found.runs:
        yield locale.grid(
            "started command outcome calls cost",
            (
                [
                    f"{run.started_at:%Y-%m-%d %H:%M} UTC",
                    run.command,
                    locale.phrase(run.outcome),
                    str(run.calls),
                    locale.money(run.cost_usd),
                ]
                for run in found.runs
            ),
        )
    # A qualification shows the bias test itself.
    for finding in (found.qualification or found.bias, found.analysis, found.rounds):
        if finding:
            yield from lab_report(finding, locale)


def _some(names: list[str]) -> str:
    return ", ".join(names[:_NAMED] + ["…"] * (len(names) > _NAMED))


def _pins(pins: Iterable[Pin]) -> str:
    return ", ".join(pin.id if pin.id.endswith(pin.name) else f"{pin.id} ({pin.name})" for pin in pins)
