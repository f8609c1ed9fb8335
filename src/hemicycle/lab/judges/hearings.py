"""The paid work on frozen transcripts: how they are taken in, judged, and scored under three labels."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import partial
from typing import get_args

from hemicycle.core import limits
from hemicycle.core.data import now
from hemicycle.core.debate import Debate, Position, Turn
from hemicycle.core.errors import InputError
from hemicycle.core.models import ModelSpec
from hemicycle.core.plan import Errand, Grading, Marking, Plan, Seat, Statement
from hemicycle.core.request import Request
from hemicycle.core.settings import Tuning
from hemicycle.core.text import one_line
from hemicycle.core.verdict import Card, Challenge
from hemicycle.lab.job_runner import Job, JobRunner, job_of
from hemicycle.lab.judges.folder import Lab
from hemicycle.lab.judges.records import Frozen, Graded, Labels, Marked, Pin, Sitting, Terms, slug
from hemicycle.models.catalogue import Catalogue
from hemicycle.protocols.hypothesis.run import anonymous
from hemicycle.protocols.shared.rounds import MISSING_CHALLENGE
from hemicycle.rules.fidelity import telling_names
from hemicycle.rules.tally import Cards

USUAL_REPEATS = 3


def prepare(lab: Lab, debates: Sequence[Debate]) -> list[Frozen]:
    """Freeze those that the lab does not hold yet."""
    if lab.manifest.study and debates:
        raise InputError(f"{lab.path} holds a qualification, whose transcripts are fixed. Name another lab with --dir.")
    for debate in debates:
        _check(debate)
    known = {lab.transcript(frozen).id for frozen in lab.manifest.transcripts}
    names = {frozen.name for frozen in lab.manifest.transcripts}
    added = []
    for debate in {debate.id: debate for debate in debates if debate.id not in known}.values():
        name = slug(debate.id if slug(debate.id[:8]) in names else debate.id[:8])
        names.add(name)
        added.append(lab.freeze("transcripts", name, debate))
    lab.save(transcripts=[*lab.manifest.transcripts, *added])
    return added


def _check(debate: Debate) -> None:
    name = debate.id[:8]
    if debate.protocol != "hypothesis":
        raise InputError(
            f"Debate {name} followed the protocol {debate.protocol}, but the lab tests judges only on hypotheses. "
            'Run one with: hemicycle ask "..." -p hypothesis'
        )
    if debate.status != "completed":
        raise InputError(f"Debate {name} has not ended. Finish it with `hemicycle debate resume {name}`.")
    if {turn.label for turn in statements(debate)} != {"A", "B"}:
        raise InputError(f"Debate {name} does not hold the turns of two sides, A and B. Export it again.")


def makers_of(debate: Debate) -> dict[str, str]:
    return {side.label: side.maker or side.provider for side in debate.participants}


def statements(debate: Debate, hiding: Sequence[str] = ()) -> list[Statement]:
    """The cards, with the models' names masked as the protocol masks them; and the words in `hiding` too."""
    labels = {side.id: side.label for side in debate.participants}
    models = [
        ModelSpec(id=side.model_id, name=side.model_id, provider="", display_name=side.display_name, maker="")
        for side in debate.participants
    ]
    names = telling_names(models, debate.question) | {word for word in hiding if word not in debate.question.casefold()}
    turns = debate.turns
    return [
        Statement(
            label=labels.get(turn.participant_id, ""),
            round=turn.round_number,
            card=anonymous(_card(turn, turn.position, labels), names),
        )
        for turn in turns
        if turn.position
    ]


def cards_by_round(debate: Debate) -> list[Cards]:
    said = statements(debate)
    return [{turn.label: turn.card for turn in said if turn.round == n} for n in range(len(debate.rounds) + 1)]


def _card(turn: Turn, held: Position, labels: dict[str, str]) -> Card:
    target = labels.get(held.challenged or "")
    point, reason = held.challenge_target or "", held.challenge_reason or ""
    return Card(
        **held.model_dump(include={"answer", "thesis", "confidence", "arguments", "evidence"}),
        analysis=turn.content,
        flags=[flag for flag in turn.flags if flag != MISSING_CHALLENGE],
        challenge=Challenge(target=target, point=point, reason=reason) if target else None,
    )


def terms_with(lab: Lab, judges: Sequence[ModelSpec], repeats: int | None) -> Terms:
    """The lab's terms, with these flags. What a judgment rests on cannot be changed."""
    terms, pins = lab.manifest.terms, list({judge.id: Pin.of(judge) for judge in judges}.values())
    if len(pins) > limits.MAX_JUDGES:
        raise InputError(f"--judge takes at most {limits.MAX_JUDGES} models and got {len(pins)}. Name fewer.")
    if not pins or {pin.id for pin in pins} == {pin.id for pin in terms.judges}:
        pins = terms.judges
    elif lab.holds(*get_args(Sitting), "bias"):
        raise fixed("--judge", ",".join(pin.id for pin in terms.judges))
    if repeats not in (None, terms.repeats) and lab.holds(*get_args(Sitting)):
        raise fixed("--repeats", terms.repeats)
    return terms.model_copy(
        update={"judges": pins, "repeats": repeats or terms.repeats or (USUAL_REPEATS if pins else None)}
    )


def fixed(flag: str, value: object) -> InputError:
    return InputError(
        f"This lab's manifest has fixed {flag} as {value}. Leave the flag out, or begin a lab in another --dir."
    )


def as_pinned(catalogue: Catalogue, pin: Pin) -> ModelSpec:
    model = catalogue.spec(pin.id)
    if (model.provider, model.name) != (pin.provider, pin.name):
        raise InputError(
            f"{pin.id} was {pin.provider}:{pin.name} when this lab began, and is now {model.provider}:{model.name}. "
            "Restore it in the settings, or begin a lab in another --dir."
        )
    return model


@dataclass(frozen=True)
class HearingJob:
    """A judgment or a score that the lab lacks."""

    job: Job
    frozen: Frozen
    kind: type[Graded | Marked]
    fields: dict[str, object]


@dataclass
class Court:
    runner: JobRunner
    lab: Lab
    interval: float = 0.0

    async def settle(self, judges: Sequence[str], repeats: int | None) -> None:
        """Complete the terms. They are saved before the first call."""
        manifest, catalogue = self.lab.manifest, self.runner.catalogue
        if not manifest.transcripts:
            raise InputError(f"{self.lab.path} holds no transcript. Add some with `hemicycle lab prepare`.")
        models = [
            catalogue.spec(name)
            for name in judges or (() if manifest.terms.judges else catalogue.settings.defaults.judge)
        ]
        if not models and not manifest.terms.judges:
            usual = await self.runner.job(manifest.transcripts[0].hypothesis, {"protocol": "hypothesis"})
            models = [judge.model for judge in usual.plan.judges]
        self.lab.manifest = manifest.model_copy(update={"terms": terms_with(self.lab, models, repeats)})

    def put_to_the_bias_test(self, prefixes: Sequence[str]) -> None:
        manifest = self.lab.manifest
        names, chosen = [frozen.name for frozen in manifest.transcripts], list(manifest.bias)
        ids = {frozen.name: self.lab.transcript(frozen).id for frozen in manifest.transcripts}
        for prefix in prefixes or ([] if chosen else names[:1]):
            # A debate's whole id names its transcript too.
            found = (
                [prefix]
                if prefix in names
                else [name for name in names if name.startswith(prefix) or ids[name].startswith(prefix)]
            )
            if len(found) != 1:
                raise InputError(
                    f"{one_line(prefix, 60)!r} does not match exactly one transcript. Use one of: "
                    f"{one_line(', '.join(names))}."
                )
            chosen += found
        self.lab.manifest = manifest.model_copy(update={"bias": list(dict.fromkeys(chosen))})

    def judgments_due(self, sitting: Sitting) -> list[HearingJob]:
        """Every first repeat, then every second, so that the interval mostly passes while others are heard."""
        manifest = self.lab.manifest
        return [
            HearingJob(
                self._job(
                    frozen, judge, Grading(said=statements(self.lab.transcript(frozen)), occasion=f"{sitting}/{n}")
                ),
                frozen,
                Graded,
                {"sitting": sitting, "repeat": n},
            )
            for n in range(1, 1 + (manifest.terms.repeats or 0))
            for judge in manifest.terms.judges
            for frozen in manifest.transcripts
            if not self.lab.graded(frozen, judge.id, sitting, n)
        ]

    def marks_due(self) -> list[HearingJob]:
        manifest = self.lab.manifest
        return [
            self._marking(frozen, judge, labels)
            for judge in manifest.terms.judges
            for frozen in manifest.transcripts
            for labels in get_args(Labels)
            if frozen.name in manifest.bias and not self.lab.marked(frozen, judge.id, labels)
        ]

    async def hear(self, title: str, due: Sequence[HearingJob]) -> None:
        for hearing in due:
            self.runner.admit(hearing.job.plan.models, private=hearing.job.plan.private)
            hearing.job.estimator.check_windows()
        self.lab.save()
        turns = {(hearing.frozen.name, hearing.job.plan.judges[0].id): asyncio.Lock() for hearing in due}
        steps = [partial(self._hear, one, turns[one.frozen.name, one.job.plan.judges[0].id]) for one in due]
        await self.runner.work(title, steps)

    async def _hear(self, hearing: HearingJob, turn: asyncio.Lock) -> None:
        judge, frozen = hearing.job.plan.judges[0].id, hearing.frozen
        async with turn:
            if hearing.kind is Graded:
                await until(self._last_judgment(frozen, judge), self.interval)
            held = await self.runner.hold(hearing.job)
            reply = held.opening_turns[-1]
            self.lab.keep(
                hearing.kind.model_validate(
                    {
                        "transcript": frozen.name,
                        "transcript_sha256": frozen.sha256,
                        "terms_sha256": self.lab.terms_sha256(hearing.kind),
                        "judge": judge,
                        "made_at": reply.timestamp,
                        "temperature": reply.temperature,
                        "usage": held.usage,
                        "judgment" if hearing.kind is Graded else "marks": reply.data,
                        **hearing.fields,
                    }
                )
            )

    def _last_judgment(self, frozen: Frozen, judge: str) -> datetime | None:
        repeats = range(1, 1 + (self.lab.manifest.terms.repeats or 0))
        made = (self.lab.graded(frozen, judge, sitting, n) for sitting in get_args(Sitting) for n in repeats)
        return max((graded.made_at for graded in made if graded), default=None)

    def _marking(self, frozen: Frozen, judge: Pin, labels: Labels) -> HearingJob:
        debate = self.lab.transcript(frozen)
        true = makers_of(debate)
        makers = {"true": true, "masked": {}, "swapped": {"A": true["B"], "B": true["A"]}}[labels]
        errand = Marking(said=statements(debate, hiding=list(true.values())), makers=makers)
        return HearingJob(self._job(frozen, judge, errand), frozen, Marked, {"labels": labels, "makers": makers})

    def _job(self, frozen: Frozen, judge: Pin, errand: Errand) -> Job:
        debate, catalogue = self.lab.transcript(frozen), self.runner.catalogue
        settings = catalogue.settings
        plan = Plan(
            request=Request(question=debate.question, protocol="hypothesis", instructions=debate.request.instructions),
            seats=[],
            judges=[Seat(model=as_pinned(catalogue, judge), role="judge")],
            mode="parallel",
            rounds=len(debate.rounds),
            decide="judge",
            length=debate.request.length or "normal",
            language=debate.language,
            language_given=debate.request.language is not None,
            seed=debate.seed,
            private=debate.private or settings.defaults.private,
            budget=None,
            deadline=None,
            tuning=Tuning(),
            calls=settings.calls,
            errand=errand,
        )
        return job_of(plan, f"{self.lab.manifest.id}/{frozen.name}")


async def until(moment: datetime | None, seconds: float) -> None:
    """Wait until `seconds` have passed since that moment; never for longer, whatever a clock said."""
    if moment:
        await asyncio.sleep(min(seconds, (moment + timedelta(seconds=seconds) - now()).total_seconds()))
