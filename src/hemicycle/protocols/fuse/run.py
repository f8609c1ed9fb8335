"""Draft, map, write, audit and repair."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

from hemicycle.core.concurrency import in_background
from hemicycle.core.details import FuseDetails
from hemicycle.core.events import DetailsChanged, PhaseStart, TurnStart, VerdictReached
from hemicycle.core.locale import say
from hemicycle.core.plan import Plan, Seat
from hemicycle.core.text import one_line
from hemicycle.floor.floor import Floor, turn_end
from hemicycle.floor.speech import Speech, Spoken
from hemicycle.protocols.fuse import continuing, prose, tasks, writing
from hemicycle.protocols.fuse.audit import Audited, Draft, Drafts
from hemicycle.protocols.fuse.display import opening_of
from hemicycle.protocols.fuse.repair import repaired
from hemicycle.protocols.fuse.tasks import Mapped
from hemicycle.protocols.fuse.writing import Attempt
from hemicycle.protocols.shared.briefing import Briefing
from hemicycle.protocols.shared.estimate import Extent, Setting, keep_back
from hemicycle.protocols.shared.notes import read_attachments
from hemicycle.protocols.shared.sources import with_checked_citations
from hemicycle.protocols.shared.task import limit_among
from hemicycle.rules.money import USUAL_SHARE, tokens_in

_LEAST_DRAFTS = 2
_MOST_REPAIRED_TOKENS = 12_000
_FIGURES_NAMED = 8


def authors(plan: Plan, samples: int) -> list[tuple[str, Seat]]:
    """Each draft's name, and its seat."""
    return [
        (f"{seat.label}{number if samples > 1 else ''}", seat)
        for seat in plan.seats
        for number in range(1, samples + 1)
    ]


def planned_speeches(setting: Setting, extent: Extent, *, samples: int) -> Iterator[Speech[Any]]:
    plan, writer, drafts = setting.plan, setting.plan.judges[0], []
    for name, seat in authors(plan, samples):
        speech = tasks.draft_speech(plan, seat, name, setting.briefing, sampled=samples > 1)
        drafts.append((name, "xx " * int(speech.form.max_tokens * (1 if extent == "most" else USUAL_SHARE))))
        yield speech
    yield from writing.planned_writing(plan, writer, drafts)
    if extent != "least" and not writer.model.small:
        more: list[Speech[Any]] = [tasks.map_speech(plan, writer, [(name, [(1, text)]) for name, text in drafts])]
        if plan.length != "short":
            more.append(tasks.repair_speech(plan, writer, drafts[0][1], [drafts[0][1]]))
        yield from (speech for speech in more if next(speech.fitting_calls(), None))


class Fusion:
    def __init__(self, floor: Floor, details: FuseDetails) -> None:
        self._floor, self._plan, self._details = floor, floor.plan, details

    async def run(self) -> VerdictReached:
        floor, plan = self._floor, self._plan
        planned = partial(planned_speeches, samples=self._details.samples)
        keep_back(floor, planned)
        briefing = await read_attachments(floor, [seat.model for seat in plan.seats])
        keep_back(floor, planned, briefing)
        written = await self._drafts(briefing)
        drafts = await in_background(lambda: Drafts(written))
        mapped = await self._map(drafts)
        await floor.emit("phase/verdict", PhaseStart(phase="verdict"))
        sound = await self._trusted(written)
        is_alone = len(sound) == 1 < len(written)
        made = Attempt(plan.judges[0]) if is_alone else await self._write(sound, drafts.notes(mapped))
        report = made.report or max((draft.text for draft in sound), key=len)
        if made.report and plan.length != "short" and not made.writer.model.small:
            report = await self._repaired(made, await in_background(lambda: drafts.audited(report, (), mapped)))
        return await self._verdict(report, made, drafts, mapped)

    async def _drafts(self, briefing: Briefing) -> list[Draft]:
        floor, asked = self._floor, authors(self._plan, self._details.samples)
        await floor.emit("phase/drafts", PhaseStart(phase="opening"))
        texts = await floor.at_once(self._draft(name, seat, briefing) for name, seat in asked)
        drafts, missing = [], []
        for (name, seat), text in zip(asked, texts, strict=True):
            if text.text:
                drafts.append(Draft(name, seat.id, _kept_of(text)))
            else:
                missing += text.failed
        if len(drafts) < _LEAST_DRAFTS and not (drafts and limit_among(missing) == "deadline"):
            message = f"No verdict: {len(drafts)} of {len(asked)} drafts were written, and a fusion needs 2."
            raise await floor.failure(missing, f"{message} {_causes(missing)}", limit_among(missing))
        await floor.settle()
        for (name, seat), text in zip(asked, texts, strict=True):
            if not text.is_whole and not (text.text and seat.model.small):
                code = "draft_cut" if text.text else "draft_missing"
                await floor.warn(code, name, participant_id=seat.id, model=seat.id, cause=_causes(text.failed))
        floor.owe(missing)
        self._details = self._details.model_copy(update={"drafts": {draft.name: draft.seat for draft in drafts}})
        return drafts

    async def _draft(self, name: str, seat: Seat, briefing: Briefing) -> continuing.Text:
        """However many calls it takes, it is one turn."""
        speech = tasks.draft_speech(self._plan, seat, name, briefing, sampled=self._details.samples > 1)
        await self._floor.emit(f"turn/{name}", TurnStart(participant=seat.speaker, round=0, turn=speech.place))
        written = await continuing.write(self._floor, speech, 0 if seat.model.small else continuing.MOST_CONTINUATIONS)
        totals = {name: sum(getattr(one, name) for one in written.calls) for name in ("tokens", "duration_ms")}
        end = turn_end(
            written.calls[0],
            content=_kept_of(written),
            data={"draft": name, "words": len(written.text.split())} if written.text else None,
        )
        end = end.model_copy(update={"tokens_used": totals["tokens"], "duration_ms": totals["duration_ms"]})
        # A resume may make it good, and the turn is then told anew.
        await self._floor.emit(f"turn/{name}/{len(written.text)}", end)
        return written

    async def _map(self, drafts: Drafts) -> Mapped:
        writer = self._plan.judges[0]
        if writer.model.small or len(drafts.drafts) < _LEAST_DRAFTS:
            return Mapped(unreadable=True)
        await self._floor.emit("phase/map", PhaseStart(phase="mapping"))
        spoken = await self._floor.speak(tasks.map_speech(self._plan, writer, drafts.numbered()))
        if spoken.value is None or spoken.value.unreadable:
            await self._floor.warn("no_map", cause=_causes([spoken]))
        return spoken.value or Mapped(unreadable=True)

    async def _trusted(self, drafts: list[Draft]) -> list[Draft]:
        """A small writer would copy the nonsense of a small model that loops, or that does not know the language."""
        plan = self._plan
        small = {seat.id: seat.model for seat in plan.seats if seat.model.small and plan.judges[0].model.small}
        in_english = (plan.language or "en").partition("-")[0] == "en"
        foreign = {seat for seat, model in small.items() if not in_english and model.only_english}
        poor = [draft for draft in drafts if draft.seat in foreign or (draft.seat in small and draft.repeats_itself)]
        if len(poor) == len(drafts):
            return drafts
        for draft in poor:
            await self._floor.warn("draft_set_aside", draft.name, participant_id=draft.seat, model=draft.seat)
        return [draft for draft in drafts if draft not in poor]

    async def _write(self, drafts: Sequence[Draft], notes: Sequence[str]) -> Attempt:
        """It has no report if time, or the spending limit, ran out."""
        floor, failed = self._floor, list[Attempt]()
        named = [(draft.name, draft.text) for draft in drafts]
        for rank in range(len(self._plan.judges)):
            made = await writing.attempt(floor, rank, named, notes)
            if made.report:
                if failed:
                    names, causes = ", ".join(one.writer.id for one in failed), " ".join(one.causes for one in failed)
                    await floor.warn("fallback_writer", model=made.writer.id, failed=names, cause=causes)
                return made
            failed.append(made)
            if limit_among(made.calls) == "deadline":
                break
        calls = [spoken for one in failed for spoken in one.calls]
        causes, limit = " ".join(one.causes for one in failed), limit_among(calls)
        if limit == "deadline" or (limit and floor.at_spending_limit):
            await floor.warn("not_fused", cause=causes)
            return failed[0]
        # What was paid for stands, and a resume takes up the last piece of each.
        again = [spoken for spoken in calls if spoken.failure] or [one.calls[-1] for one in failed if one.calls]
        raise await floor.failure(again, f"No model could write the report. {causes}", limit)

    async def _repaired(self, made: Attempt, audited: Audited) -> str:
        if not audited.lost_much:
            return made.report
        room, missing = _MOST_REPAIRED_TOKENS, []
        for point in audited.left_out:
            if (room := room - tokens_in(point.text)) >= 0:
                missing.append(point.text)
        await self._floor.emit("phase/repair", PhaseStart(phase="repair"))
        added = await continuing.write(self._floor, tasks.repair_speech(self._plan, made.writer, made.report, missing))
        made.calls += added.calls
        if not added.is_whole:
            await self._floor.warn("no_repair", cause=_causes(added.failed))
            return made.report
        report = await in_background(lambda: repaired(made.report, added.text, missing))
        self._details = self._details.model_copy(update={"repaired": report != made.report})
        return report

    async def _verdict(self, report: str, made: Attempt, drafts: Drafts, mapped: Mapped) -> VerdictReached:
        floor, plan = self._floor, self._plan
        verdict = await with_checked_citations(floor, VerdictReached(verdict_type="unopposed", report=report), [])
        grounds = [plan.request.question, plan.request.instructions or "", *(past.report for past in plan.earlier)]
        grounds += [f"{one.address} {one.text}" for one in floor.library.documents.values()]
        audited = await in_background(lambda: drafts.audited(verdict.report, grounds, mapped))
        if invented := [one_line(one.text, 100) for one in audited.audit.unsupported]:
            listed = "; ".join([*invented[:_FIGURES_NAMED], *["…"] * (len(invented) > _FIGURES_NAMED)])
            await floor.warn("unsupported", count=len(invented), listed=listed)
        contradictions = drafts.contradictions(mapped)
        found = {"audit": audited.audit, "paragraphs": audited.paragraphs, "contradictions": contradictions}
        details = self._details.model_copy(update=found | {"stages": made.stages, "mapped": not mapped.unreadable})
        await floor.emit("details/audit", DetailsChanged(details=details))
        answer, summary = opening_of(verdict.report)
        return verdict.model_copy(
            update={
                "verdict_type": "unopposed"
                if mapped.unreadable
                else "consensus_partiel"
                if contradictions
                else "consensus",
                "answer": answer,
                "summary": summary,
                "agreement_points": [point.text for point in drafts.agreements(mapped)],
                "divergence_points": [one.about for one in contradictions],
                "unresolved_questions": mapped.gaps,
                "left_out": audited.left_out,
                "caveat": "" if made.report else say("one_draft", plan.language),
                "synthesizer_model": made.writer.id if made.report else None,
                "tokens_used": sum(spoken.tokens for spoken in made.calls),
                "duration_ms": sum(spoken.duration_ms for spoken in made.calls),
            }
        )


def _kept_of(draft: continuing.Text) -> str:
    return draft.text if draft.is_whole else prose.to_last_sentence(draft.text)


def _causes(calls: Sequence[Spoken[Any]]) -> str:
    return " ".join(dict.fromkeys(spoken.failure.message for spoken in calls if spoken.failure))
