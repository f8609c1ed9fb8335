"""A running debate as plain lines, one for each notable event."""

from rich.console import Console
from rich.text import Text

from hemicycle.core import events as e
from hemicycle.core.blocks import Roster, ShownTurn, short_id
from hemicycle.core.debate import Phase
from hemicycle.core.details import Details
from hemicycle.core.fold import participant
from hemicycle.core.locale import Locale
from hemicycle.core.text import inert_line
from hemicycle.protocols.base import Display
from hemicycle.protocols.registry import display_of
from hemicycle.reports.transcript import CARD_PHASES, TurnWriter, tool_use

_READING_STEPS = 10
_TOLD_AT_ONCE = ("outside_closed", "secrets_masked", "provider_busy")


class Log:
    def __init__(self, console: Console) -> None:
        self.console = console
        self.locale = Locale()
        self.roster = Roster([])
        self.turn_writer = TurnWriter(self.roster, self.locale)
        self.display = Display()
        self.details: Details | None = None
        self.judge = ""
        self.stand_ins: set[str] = set()
        self.current: Phase = "opening"
        self.title = ""
        self.introduced: set[tuple[str, str]] = set()
        self.failed: dict[str, str] = {}
        self.sections_read = 0
        self.muted = False
        self.unseen_replies = 0

    @property
    def judging(self) -> bool:
        return self.current == "verdict" and (not self.details or self.display.is_judged(self.details))

    def close(self) -> None:
        """A log holds nothing back."""

    def mute(self) -> None:
        """Follow the events of earlier runs without showing them."""
        self.muted = True

    def unmute(self) -> None:
        self.muted = False
        self.turn_writer.forget_errors()

    def show(self, event: e.Event) -> None:
        match event:
            case e.DebateStart():
                self._begin(event)
            case e.PhaseStart():
                self.phase(event)
            case e.TurnStart():
                self._introduce(event)
            case e.TurnEnd():
                self._end(event)
            case e.StabilityMeasured():
                self.remark(self.locale.stability(event.score, event.threshold))
            case e.Chunk(role="judge") if self.roster.seated:
                self._hear(event.participant_id)
            case e.CallMade():
                self._call(event)
            case e.WarningRaised() if event.code in _TOLD_AT_ONCE:
                self.remark(inert_line(event.message))
            case e.DebateResumed():
                self.resume(event)
            case _:
                self._show_evidence(event)

    def _show_evidence(self, event: e.Event) -> None:
        match event:
            case e.ToolCalled():
                use = tool_use(event.call, event.result, self.locale)
                self.step(use.line, self.roster.name(event.participant_id), use.failed)
            case e.SourceRead() if event.sections:
                self.sections_read += 1
                self.progress(self.sections_read, event.sections)
            case e.DetailsChanged() if self.details:
                for line, alarming in self.display.progress_lines(
                    self.details, event.details, self.locale, self.roster
                ):
                    self.step(line, alarming=alarming)
                self.details = event.details

    def _begin(self, start: e.DebateStart) -> None:
        self.locale, self.display = Locale(start.language, start.protocol), display_of(start.protocol)
        self.roster = Roster(map(participant, start.participants))
        self.turn_writer = TurnWriter(self.roster, self.locale)
        self.details, self.judge = start.details, start.details.judge
        name = f"{self.locale.say('debate')} {short_id(start.debate_id)}"
        if self.roster.seated:
            self.remark(self.locale.say("pair", name=name, value=self.roster.names(s.id for s in self.roster.seats)))
        else:
            # Each role is named when it speaks, since the route decides which ones do.
            self.remark(name)
        if start.expected:
            self.remark(self.locale.expected_cost(start.expected))
        if not self.roster.seated:
            # What the user settled, such as a council's level, is told before any phase.
            self.title = self.locale.phase_title(self.display.stages(start.details)[0], 0)

    def resume(self, event: e.DebateResumed) -> None:
        self.stand_ins.clear()
        stored = self.unseen_replies
        self.remark(self.locale.count("resumed_with", stored) if stored else self.locale.say("resumed"))
        if not self.muted:
            self.unseen_replies = 0

    def _introduce(self, start: e.TurnStart) -> None:
        """Say who takes up a role's work, once for all its turns. A card names its author when it ends."""
        who = start.participant
        if not self.roster.has_role(who.id) or (who.id, who.model) in self.introduced:
            return
        self.introduced.add((who.id, who.model))
        name = self.roster.name(who.id)
        if self.failed.get(who.id, who.model) != who.model:
            self.step(self.locale.say("stands_in_for", model=who.display_name, role=name))
        elif start.phase not in CARD_PHASES:
            self.step(self.locale.say("at_work", role=name, model=who.display_name))

    def _end(self, event: e.TurnEnd) -> None:
        if event.error:
            self.failed[event.participant_id] = event.participant.model
        self.turn(event, self.turn_writer.speech(event))

    def _call(self, call: e.CallMade) -> None:
        """The judge and the reader have no turns, so their failures are known only by their calls."""
        self.unseen_replies += self.muted and not call.error
        if self.judging:
            self._hear(call.participant_id if self.roster.seated else call.model)
            if call.error:
                self.remark(
                    self.locale.say("call_failed", cause=self.turn_writer.cause(call.participant_id, call.error))
                )
        elif self.current == "reading" and call.error and call.model not in self.failed:
            # Once for each model: an outage would otherwise give a line for every section.
            self.failed[call.model] = call.model
            self.step(self.locale.say("call_failed", cause=call.error), alarming=True)

    def _hear(self, judge: str) -> None:
        """No event announces a stand-in: it is known by its first words, or by its first call."""
        if self.judge and judge != self.judge and judge not in self.stand_ins:
            self.stand_ins.add(judge)
            self.remark(self.locale.say("standing_in", judge=self.roster.name(judge)))

    def phase(self, event: e.PhaseStart) -> None:
        self.current, self.title = event.phase, self.locale.phase_title(event.phase, event.round)
        self.introduced, self.failed, self.sections_read = set(), {}, 0
        self.announce()

    def announce(self) -> None:
        if self.judging and self.judge:
            self.remark(self.locale.say("judging", judge=self.roster.name(self.judge)))
        elif self.current == "reading":
            self.remark(f"{self.title}.")

    def progress(self, done: int, total: int) -> None:
        if done * _READING_STEPS // total > (done - 1) * _READING_STEPS // total:
            self.remark(self.sections(done, total))

    def sections(self, done: int, total: int) -> str:
        return self.locale.say("sections_read", done=self.locale.number(done), total=self.locale.number(total))

    def turn(self, event: e.TurnEnd, speech: ShownTurn) -> None:
        """What other turns found is told when it enters the details."""
        if speech.stance:
            model = [speech.persona] if self.roster.has_role(event.participant_id) else []
            phase = "debate" if self.roster.seated else event.phase
            who = ", ".join([self.locale.phase_title(phase, event.round), speech.seat, *model])
            self.remark(self.locale.say("pair", name=who, value=speech.stance))

    def step(self, line: str, who: str = "", alarming: bool = False) -> None:
        """Something that happened within the current phase."""
        label = ", ".join(filter(None, [self.title, who]))
        self.remark(self.locale.say("pair", name=label, value=line) if label else line)

    def remark(self, line: str) -> None:
        if not self.muted:
            self.console.print(Text(line), soft_wrap=True)
