"""What each command of `hemicycle lab` does with its folder."""

import asyncio
import os
import shlex
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, Self

from hemicycle.archives.reading import entries
from hemicycle.cli import status
from hemicycle.cli.long_runs import LongRun, print_outlook, print_result
from hemicycle.cli.opening import with_chamber
from hemicycle.cli.streams import note, text_from
from hemicycle.core import limits
from hemicycle.core.data import Data, now
from hemicycle.core.debate import Debate
from hemicycle.core.errors import HemicycleError, InputError
from hemicycle.core.request import split_names
from hemicycle.evidence.documents.content import UnreadableError
from hemicycle.evidence.documents.files import bytes_of
from hemicycle.lab.jobs import Outlook, outlook_of
from hemicycle.lab.judges import conclusions, studies, transcripts
from hemicycle.lab.judges.cases import SHIPPED, read_cases
from hemicycle.lab.judges.folder import Lab
from hemicycle.lab.judges.hearings import Court, Hearing, terms_with
from hemicycle.lab.judges.papers import outdated, paper, publish
from hemicycle.lab.judges.records import Frozen, Run
from hemicycle.lab.judges.standing import Findings, findings, standing
from hemicycle.lab.paper import Pen, as_markdown
from hemicycle.lab.workshop import Workshop
from hemicycle.models.home import open_home
from hemicycle.planning.options import Options


@dataclass
class Visit:
    command: str
    lab: Lab
    pen: Pen
    as_json: bool
    run: LongRun

    @classmethod
    def of(cls, command: str, options: dict[str, Any]) -> Self:
        """Takes out of `options` those that the commands share."""
        for name in {"judge", "models"} & set(options):
            options[name] = split_names(",".join(options[name]))
        run = LongRun.taken_from(options)
        lab = Lab(options.pop("folder"), create=command in ("prepare", "rounds", "qualify"))
        return cls(command, lab, Pen(options.pop("language")), options.pop("as_json"), run)

    def prepare(self, sources: Sequence[str], judge: list[str], repeats: int | None) -> int:
        lab = self.lab
        debates = [debate for source in sources for debate in _debates(source)]

        async def freeze() -> list[Frozen]:
            async with Workshop(open_home()) as workshop:
                await self._claim(workshop)
                terms = terms_with(lab, [workshop.catalogue.spec(name) for name in judge], repeats)
                lab.manifest = lab.manifest.model_copy(update={"terms": terms})
                return transcripts.prepare(lab, debates)

        added = asyncio.run(freeze())
        frozen = f"Transcripts frozen in {lab.path}: {len(lab.manifest.transcripts)}, of which {len(added)} new."
        print_result(lab.manifest, [frozen], self.as_json)
        return status.DONE

    def judge(self, judge: list[str], repeats: int | None, interval: float) -> int:
        async def work(workshop: Workshop) -> Outlook | None:
            court = Court(workshop, self.lab, interval)
            await court.settle(judge, repeats)
            return await self._hear(court, "Judgments", court.judgments_due("judgments"))

        if found := self._pay(work):
            self._print(found.analysis)
        return status.DONE

    def analyze(self) -> int:
        found = findings(self.lab)
        publish(self.lab, found, self.pen)
        analysis = found.analysis or conclusions.analysis(self.lab)
        self._print(analysis)
        if analysis.outcome == "incomplete":
            step = "qualify" if self.lab.manifest.study else "judge" if self.lab.manifest.transcripts else "prepare"
            note(f"Judgments are missing. Go on with: hemicycle lab {step} --dir {shlex.quote(str(self.lab.path))}")
        return {"passed": status.DONE, "failed": status.FAILED, "incomplete": status.BAD_INPUT}[analysis.outcome]

    def bias(self, transcripts: Sequence[str], judge: list[str]) -> int:
        async def work(workshop: Workshop) -> Outlook | None:
            court = Court(workshop, self.lab)
            await court.settle(judge, None)
            court.put_to_the_bias_test(transcripts)
            return await self._hear(court, "Bias", court.marks_due())

        if found := self._pay(work):
            self._print(found.bias)
        return status.FAILED if found and found.bias and found.bias.outcome != "passed" else status.DONE

    def rounds(self, hypothesis: tuple[str, ...], hypotheses: Path | None, **options: Any) -> int:
        lab = self.lab
        if hypothesis and hypotheses:
            raise InputError("Both a hypothesis and --hypotheses were given. Leave one out.")
        if options["rounds"] == 1:
            raise InputError("-r is 1, and there is no cap to choose under 2 rounds. Give 2 or more.")
        claims: dict[str, Options] = {}
        for debate in sorted(map(lab.transcript, lab.manifest.transcripts), key=lambda debate: debate.private):
            claims[debate.question] = Options(
                language=debate.request.language, private=debate.private or options["private"]
            )
        if hypothesis:
            claims = {text_from(hypothesis, "The hypothesis", limits.QUESTION_CHARACTERS): Options()}
        elif hypotheses or not claims:
            claims = {case.hypothesis: Options(language=case.language) for case in read_cases(hypotheses or SHIPPED)}
        shared = Options(models=options["models"], private=options["private"], seed=options["seed"] or 0)

        async def work(workshop: Workshop) -> Outlook | None:
            due = await studies.rounds_due(workshop, lab, claims, shared, options["rounds"])
            outlook = outlook_of(due.values())
            if not self.run.goes_ahead(workshop, outlook):
                return outlook
            await studies.hold_debates(workshop, lab, "rounds", due)
            return None

        if found := self._pay(work):
            self._print(found.rounds)
        return status.DONE

    def qualify(self, interval: float, **wishes: Any) -> int:
        async def work(workshop: Workshop) -> Outlook | None:
            study = await studies.settle_study(workshop, self.lab, studies.Wishes(**wishes))
            court = Court(workshop, self.lab, interval)
            outlook = await studies.foresee(court, study)
            if not self.run.goes_ahead(workshop, outlook):
                return outlook
            await studies.qualify(court, study)
            return None

        if not (found := self._pay(work)):
            return status.DONE
        self._print(found.qualification)
        return status.FAILED if not found.qualification or found.qualification.result == "LAB_ONLY" else status.DONE

    def status(self, report: bool) -> int:
        found = standing(self.lab)
        found = found.model_copy(update={"outdated": outdated(self.lab, found) if found.intact else []})
        self._print(found)
        if report:
            self.lab.write("status.md", as_markdown(paper(found, self.pen)))
            note(f"Wrote {self.lab.path / 'status.md'}")
        return status.DONE if found.intact else status.FAILED

    async def _claim(self, workshop: Workshop) -> None:
        await workshop.claim(
            await asyncio.to_thread(os.path.realpath, self.lab.path), f"{self.lab.manifest.id}/{self.command}"
        )
        self.lab.reload()
        self.lab.check()

    async def _hear(self, court: Court, title: str, due: Sequence[Hearing]) -> Outlook | None:
        outlook = outlook_of(hearing.job for hearing in due)
        if not self.run.goes_ahead(court.workshop, outlook):
            return outlook
        await court.hear(title, due)
        court.workshop.stop_if_failed()
        return None

    def _pay(self, work: Callable[[Workshop], Awaitable[Outlook | None]]) -> Findings | None:
        """Do paid work, and write what it shows. None after a dry run."""

        async def logged(workshop: Workshop) -> Outlook | None:
            await self._claim(workshop)
            started = now()
            outcome: Literal["done", "stopped", "interrupted"] = "interrupted"
            try:
                outlook = await work(workshop)
                outcome = "done"
                return outlook
            except HemicycleError:
                outcome = "stopped"
                raise
            finally:
                if (used := workshop.usage).calls:
                    self.lab.log(
                        Run(
                            command=self.command,
                            started_at=started,
                            ended_at=now(),
                            outcome=outcome,
                            calls=used.calls,
                            cost_usd=used.cost_usd,
                        )
                    )

        if outlook := self.run.hold(logged):
            print_outlook(outlook, self.as_json)
            return None
        found = findings(self.lab)
        publish(self.lab, found, self.pen)
        return found

    def _print(self, found: Data | None) -> None:
        assert found is not None
        print_result(found, paper(found, self.pen), self.as_json)


def _debates(source: str) -> list[Debate]:
    if not os.path.exists(source) and not {".", "/", "\\"} & set(source):
        return [with_chamber(lambda chamber: chamber.get(source))]
    try:
        return [entry.debate() for entry in entries(bytes_of(source))]
    except UnreadableError as error:
        raise InputError(
            f"{source} cannot be read: {error.cause}. Name a file that `debate export --json` wrote."
        ) from None
    except InputError as error:
        raise InputError(f"{source} cannot be read. {error}") from None
