"""`eval -p review`: material with its known faults, and how many of them each member and the panel find."""

import re
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import cast

from pydantic import ValidationError

from hemicycle.core.blocks import Block, Table
from hemicycle.core.data import Data, first_problem
from hemicycle.core.debate import Debate, Usage
from hemicycle.core.findings import BACKED, ReviewFinding
from hemicycle.core.locale import Locale
from hemicycle.core.source import Attachment
from hemicycle.core.text import one_line
from hemicycle.documents.content import UnreadableError
from hemicycle.engine.options import Options
from hemicycle.lab.columns import Record, bad_row, read_table
from hemicycle.lab.job_runner import Job, JobRunner
from hemicycle.protocols.review.merging import Claim, pairs_between
from hemicycle.rules.quotes import gist

_COLUMNS = {
    "material": ["material", "diff", "patch", "document", "file", "fichier"],
    "id": ["id", "identifiant"],
    "question": ["question"],
    "fault": ["faults", "fault", "known faults", "golden", "défauts", "défaut"],
    "quote": ["quote", "citation"],
    "path": ["path", "chemin"],
    "line": ["line", "ligne"],
}
_PATH = re.compile(r"[^\n]{1,250}\.\w{1,8}|[^\s]+/")
_NEAR_LINES = 1


class Fault(Data):
    text: str = ""
    quote: str = ""
    path: str = ""
    line: int | None = None


class Case(Data):
    id: str
    material: str
    """Its text, unless `is_file`."""
    is_file: bool
    question: str
    faults: list[Fault]


class Score(Data):
    arm: str
    findings: int
    on_a_fault: int
    """The findings that match a known fault."""
    faults_found: int
    recall: float | None
    precision: float | None
    false_alarms: int
    """Its findings on material that has no known fault."""


class CaseResult(Data):
    id: str
    debate_id: str
    faults: list[Fault]
    findings: list[ReviewFinding]
    matches: dict[str, list[int]]
    """For each finding's id, the ranks of the faults that it matches."""


class ReviewResult(Data):
    faults: int
    clean_cases: int
    members: list[Score]
    union: Score
    backed: Score
    """What is corroborated or confirmed."""
    cases: list[CaseResult]
    usage: Usage


def read_cases(path: Path) -> list[Case]:
    """Rows that give the same material and question are one case."""
    rows = read_table(path, _COLUMNS, ("material",))
    cases: dict[tuple[str, str], Case] = {}
    for row in rows:
        material, question = row.cells.get("material"), str(row.cells.get("question") or "")
        if not (isinstance(material, str) and material.strip()):
            raise bad_row(path, row.place, "has no material", "Give the text of a diff or a document, or a file's path")
        if is_file := bool(_PATH.fullmatch(material)):
            if not (file := path.parent / material).exists():
                raise bad_row(
                    path,
                    row.place,
                    f"names {one_line(material, 80)}, which is not a file",
                    "Give its path from the table's folder",
                )
            material = str(file)
        name = str(row.cells.get("id") or len(cases) + 1)
        case = cases.setdefault(
            (material, question), Case(id=name, material=material, is_file=is_file, question=question, faults=[])
        )
        try:
            case.faults.extend(_faults_in(row))
        except ValidationError as error:
            raise bad_row(path, row.place, f"has a fault whose {first_problem(error)}", "Correct it") from None
    if not any(case.faults for case in cases.values()):
        cause = UnreadableError("no row has a known fault", "Give them in a column named `faults`")
        raise cause.about(str(path))
    return list(cases.values())


def _faults_in(row: Record) -> Iterator[Fault]:
    given = row.cells.get("fault")
    place = {name: row.cells[name] for name in ("quote", "path", "line") if row.cells.get(name)}
    for one in given if isinstance(given, list) else [given or ""]:
        fault = Fault.model_validate(one if isinstance(one, dict) else {"text": one, **place})
        if fault.quote or fault.line or not re.fullmatch(r"(?i)none|aucun|n/a|-|\[\]|", fault.text):
            yield fault


async def jobs_of(runner: JobRunner, cases: Sequence[Case], options: Options) -> list[Job]:
    jobs = []
    for case in cases:
        material = case.material if case.is_file else Attachment("material", case.material)
        own = {
            **options,
            "file": [material, *cast(list[str], options.get("file") or [])],
            "seed": options.get("seed") or 0,
        }
        jobs.append(await runner.job(case.question, cast(Options, own)))
    return jobs


async def measured(runner: JobRunner, cases: Sequence[Case], jobs: Sequence[Job]) -> ReviewResult | None:
    """Over the cases that were reviewed. None if none was."""
    debates: dict[int, Debate] = {}

    async def hold(rank: int) -> None:
        debates[rank] = await runner.measure(jobs[rank])

    await runner.work("Reviews", [partial(hold, rank) for rank in range(len(jobs))])
    results = [_matched(cases[rank], debate) for rank, debate in sorted(debates.items())]
    if not results:
        return None
    members = [seat.id for seat in jobs[0].plan.seats]
    return ReviewResult(
        faults=sum(len(result.faults) for result in results),
        clean_cases=sum(not result.faults for result in results),
        members=[_score(member, results, member=member) for member in members],
        union=_score("union", results),
        backed=_score("corroborated or confirmed", results, backed=True),
        cases=results,
        usage=sum((debate.usage for debate in debates.values()), Usage()),
    )


def _matched(case: Case, debate: Debate) -> CaseResult:
    findings = debate.verdict.findings if debate.verdict else []
    matches = {one.id: [rank for rank, fault in enumerate(case.faults) if _is_at(one, fault)] for one in findings}
    worded = [rank for rank, fault in enumerate(case.faults) if not (fault.quote or fault.line)]
    known = [Claim(case.faults[rank].text, "known") for rank in worded]
    for found, fault in pairs_between(
        known, [Claim(f"{one.title}. {one.detail}", "found") for one in findings]
    ).items():
        matches[findings[found].id].append(worded[fault])
    return CaseResult(id=case.id, debate_id=debate.id, faults=case.faults, findings=findings, matches=matches)


def _is_at(finding: ReviewFinding, fault: Fault) -> bool:
    location = finding.location
    if not location or (fault.path and not f"/{location.path}".endswith(f"/{fault.path}")):
        return False
    if fault.quote:
        lines = [line.text for line in finding.code if line.quoted]
        return gist(fault.quote) in gist("\n".join(lines) or finding.before + finding.quote + finding.after)
    if not (fault.line and location.line and location.end_line):
        return False
    return location.line - _NEAR_LINES <= fault.line <= location.end_line + _NEAR_LINES


def _score(arm: str, results: Sequence[CaseResult], *, member: str = "", backed: bool = False) -> Score:
    def counts(finding: ReviewFinding) -> bool:
        is_own = not member or any(author.participant_id == member for author in finding.raised_by)
        return is_own and (not backed or finding.status in BACKED)

    own = [(result, one) for result in results for one in result.findings if counts(one)]
    on_a_fault = sum(bool(result.matches[one.id]) for result, one in own)
    found = len({(result.debate_id, rank) for result, one in own for rank in result.matches[one.id]})
    faults = sum(len(result.faults) for result in results)
    return Score(
        arm=arm,
        findings=len(own),
        on_a_fault=on_a_fault,
        faults_found=found,
        recall=found / faults if faults else None,
        precision=on_a_fault / len(own) if own else None,
        false_alarms=sum(not result.faults for result, _ in own),
    )


def review_report(result: ReviewResult) -> list[Block | str]:
    def share(part: int, whole: int) -> str:
        return f"{part / whole:.0%} ({part} of {whole})" if whole else "–"

    rows = [
        [one.arm, share(one.faults_found, result.faults), share(one.on_a_fault, one.findings), str(one.false_alarms)]
        for one in (*result.members, result.union, result.backed)
    ]
    return [
        f"Cases: {len(result.cases)}, of which {result.clean_cases} have no known fault. "
        f"Known faults: {result.faults}. Cost: {Locale('en').price(result.usage)}.",
        Table(["", "Recall", "Precision", "Alarms on clean cases"], rows),
        "A finding that matches no known fault may still be true. One at the right place may give the wrong reason.",
    ]
