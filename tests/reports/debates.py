"""Debates built event by event."""

from datetime import UTC, datetime, timedelta

from hemicycle.core import events as e
from hemicycle.core.debate import Position, Usage
from hemicycle.core.details import DebateDetails
from hemicycle.core.fold import fold
from hemicycle.core.request import Request
from hemicycle.core.settings import Scoring
from hemicycle.core.source import Evidence
from hemicycle.rules import tally

ID = "3f9a1c2e7b5d4e60a1b2c3d4e5f60718"
BEGAN = datetime(2026, 3, 2, 9, 30, tzinfo=UTC)
JUDGE = "acme/arbiter"
PERSONAS = {"Alder": "Pragmatist", "Birch": "Risk analyst", "Cedar": "Innovator", "Damson": "", "Elm": ""}
SEATS = {
    letter: e.Speaker(
        id=f"acme/{name}", model=f"acme/{name}", provider="acme", display_name=name, label=letter, persona=persona
    )
    for letter, (name, persona) in zip("ABCDE", PERSONAS.items(), strict=True)
}
LONG = (
    "Keep the queue in Postgres, and claim each job with a row-level lock",
    "Move the queue to Redis streams, with one consumer group for each worker",
)
REPORT = """# Why Postgres

One store means **one transaction**: see [the manual](https://example.org/locking).

1. Claim a job with `SKIP LOCKED`.
2. Watch the queue:
   - its depth
   - its oldest job

```sql
SELECT id FROM jobs WHERE due < now() FOR UPDATE SKIP LOCKED;
```

| Option | Jobs a second |
| --- | ---: |
| Postgres | 2,000 |
| Redis | 50,000 |
"""


class Script:
    def __init__(
        self, question="Should our job queue run on Postgres or Redis?", language="en", seats="ABC", decide="judge"
    ):
        self.events, self.ballots = [], []
        self.add(
            e.DebateStart,
            debate_id=ID,
            question=question,
            mode="parallel",
            max_rounds=3,
            participants=[SEATS[letter] for letter in seats],
            request=Request(question=question),
            details=DebateDetails(max_rounds=3, judge=JUDGE, decide=decide),
            language=language,
        )

    def add(self, kind, **fields):
        seq = len(self.events) + 1
        self.events.append(kind(seq=seq, timestamp=BEGAN + timedelta(seconds=seq), **fields))
        return self

    @property
    def round(self):
        return len(self.ballots) - 1

    def next_round(self):
        self.ballots.append({})
        return self.add(e.PhaseStart, phase="debate" if self.round else "opening", round=self.round)

    def begin(self, letter):
        return self.add(e.TurnStart, participant=SEATS[letter], round=self.round)

    def end(self, letter, **fields):
        seat = SEATS[letter]
        return self.add(e.TurnEnd, participant_id=seat.id, participant=seat, round=self.round, **fields)

    def turn(self, letter, answer, confidence=70, content="", flags=(), cost=0.002, approximate=False, **position):
        seat = SEATS[letter].id
        self.ballots[-1][seat] = answer
        usage = Usage(calls=1, input_tokens=900, output_tokens=300, cost_usd=cost, approximate=approximate)
        self.begin(letter).add(e.CallMade, participant_id=seat, model=seat, round=self.round, usage=usage)
        held = Position(answer=answer, confidence=confidence, **position)
        return self.end(letter, content=content, flags=list(flags), position=held)

    def stability(self, score):
        details = e.StabilityDetails(position_delta=score, confidence_delta=score, argument_novelty=score)
        stable = {"is_stable": score >= 0.75, "can_stop": score >= 0.75}
        return self.add(e.StabilityMeasured, round=self.round, score=score, threshold=0.75, details=details, **stable)

    def pause(self, letter, question):
        self.add(e.UserQuestion, participant_id=SEATS[letter].id, question=question, round=self.round)
        return self.add(e.DebatePaused, round=self.round, expires_at=BEGAN + timedelta(minutes=30))

    def reply(self, answer):
        return self.add(e.UserAnswered, answer=answer, round=self.round).add(e.DebateResumed)

    def verdict(self, answer, stop="stable", judge=JUDGE, same=(), **fields):
        count = tally.count(self.ballots, tally.Camps(self.ballots, same), Scoring())
        self.add(e.PhaseStart, phase="verdict", round=self.round, stop_reason=stop)
        counted = {"verdict_type": tally.verdict_type(count), "overruled_vote": tally.overrules(answer, count)}
        self.add(e.VerdictReached, answer=answer, tally=count, synthesizer_model=judge, **counted, **fields)
        return self.close("completed")

    def close(self, status):
        return self.add(e.DebateEnd, debate_id=ID, status=status)

    def debate(self):
        return fold(self.events)


def challenge(letter, point, reason):
    return {"challenged": SEATS[letter].id, "challenge_target": point, "challenge_reason": reason}


def opened(language="en", **turn):
    script = Script(language=language).next_round()
    script.turn("A", "Postgres", 80, "You already run it, and **one backup** covers both.", thesis="Use what you run.")
    script.turn("B", "Redis", 65, "Polling a table adds load.", arguments=["Lower latency", "Mature libraries"])
    return script.turn("C", "Redis", 75, "Streams give consumer groups.", **turn)


def split(language="en"):
    """B comes round to Postgres after a question to the user, and C holds out."""
    script = opened(language).next_round()
    script.turn("A", "Postgres", 85, **challenge("B", "Polling adds load", "LISTEN and NOTIFY remove the polling."))
    script.turn("B", "Postgres", 60, "A is right about lost jobs.", flags=["missing_challenge"])
    script.turn("C", "Redis", 70, evidence=[Evidence(source="Redis manual", quote="Streams are append-only")])
    script.stability(0.58).pause("C", "How many jobs a second?").reply("About 200.").next_round()
    script.turn("A", "Postgres", 90, **challenge("C", "Bursts", "At 200 jobs a second there is tenfold headroom."))
    script.turn("B", "Postgres", 75)
    script.turn("C", "Redis", 60, thesis="Bursts will bloat the jobs table.").stability(0.86)
    script.add(e.WarningRaised, code="no_sources", message="No source was consulted.")
    script.add(e.WarningRaised, code="one_maker", message="Every seat is a model from Acme.")
    return script.verdict(
        "Postgres",
        confidence=82,
        summary="At 200 jobs a second Postgres has room to spare, and a job commits with the data that it belongs to.",
        recommendation="Start with one jobs table, and measure its depth.",
        dissent="A busy queue makes dead rows faster than autovacuum clears them.",
        would_change_if="The load passed 2,000 jobs a second.",
        agreement_points=["No job may be lost."],
        divergence_points=["How much bursts matter."],
        report=REPORT,
    )


def saturated(text):
    """A debate in which everything that a model or a user writes is this text."""
    script = Script(question=text).next_round().turn("A", f"a {text}").turn("B", f"b {text}").next_round()
    said = {"thesis": f"t {text}", "arguments": [f"g {text}"], "evidence": [Evidence(source=text, quote=text)]}
    script.turn("A", f"c {text}", content=text, flags=[text], **said, **challenge("B", text, f"r {text}"))
    script.turn("B", f"b {text}").begin("C").end("C", error=text).stability(0.5).pause("A", text).reply(text)
    script.add(e.WarningRaised, code="seat_failed", message=text)
    fields = {name: f"{name} {text}" for name in ("summary", "recommendation", "dissent", "would_change_if")}
    return script.verdict(f"b {text}", report=text, key_insights=[f"k {text}"], **fields)


def wordy(language="en"):
    """Two seats with answers as long as sentences; B comes round."""
    script = Script(language=language, seats="AB").next_round().turn("A", LONG[0])
    script.turn("B", LONG[1], thesis="Polling a table adds **load**.").next_round()
    return script.turn("A", LONG[0]).turn("B", LONG[0]).verdict(LONG[0])
