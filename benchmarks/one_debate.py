"""One debate alone: its calls, its tokens, and the time that the engine adds to the models' own."""

import json
import statistics
import subprocess
import sys
import time
from datetime import datetime
from itertools import pairwise

from benchmarks import workload
from benchmarks.workload import CALLS_ON_THE_PATH, agreeing, disagreeing, input_tokens, report, stage
from tests.loopback.exchange import Act, Asked
from tests.server.harness import serving_in_child
from tests.workbench import COMMAND, Workbench

RUNS = 5


def ask(bench: Workbench, *flags: str, env: dict[str, str] | None = None) -> tuple[float, float]:
    """The real command's seconds to its first request, and from there to the stored verdict."""
    bench.server.requests.clear()
    began = time.time()
    command = [*COMMAND, "ask", workload.QUESTION, *workload.FLAGS, *flags, "--json"]
    debate = json.loads(subprocess.run(command, env=env, capture_output=True, check=True).stdout)
    first = workload.arrival(bench.server.requests[0])
    return first - began, datetime.fromisoformat(debate["completed_at"]).timestamp() - first


def seconds_of(*command: str) -> float:
    began = time.perf_counter()
    subprocess.run(command, capture_output=True, check=True)
    return time.perf_counter() - began


def agreement() -> None:
    with stage(agreeing) as bench:
        seconds = statistics.median(ask(bench)[1] for _ in range(RUNS))
        report("The panel agrees: calls", len(bench.server.requests), goal=11)
        report("The panel agrees: input tokens", input_tokens(bench.server.requests), goal=16_000)
        report("The panel agrees: time", seconds, " s", goal=3.15)
        bench.configure(a={"wire": "anthropic"}, b={"wire": "gemini"})
        report(
            "The same, over OpenAI's, Anthropic's and Gemini's formats",
            statistics.median(ask(bench)[1] for _ in range(RUNS)),
            " s",
        )


def omitted_challenges() -> None:
    def forgetful(asked: Asked) -> Act:
        act = agreeing(asked)
        if asked.model in "abc" and "could not be accepted" not in asked.last:
            act.fields["challenge"] = None
        return act

    with stage(forgetful) as bench:
        seconds = statistics.median(ask(bench)[1] for _ in range(RUNS))
        rounds = {asked.round for asked in bench.server.requests}
        path = sum(
            max(sum((asked.round, asked.model) == (n, model) for asked in bench.server.requests) for model in "abcdej")
            for n in rounds
        )
        report("Three seats omit their challenge: calls", len(bench.server.requests))
        report("Three seats omit their challenge: time over the critical path", seconds / path, goal=1.05)
        report("The same, over the path with no second request", seconds / CALLS_ON_THE_PATH)


def slow_seat() -> None:
    def one_slow(asked: Asked) -> Act:
        return agreeing(asked, 6.0 if (asked.model, asked.round) == ("a", 0) and "Slow" in asked.text else 1.0)

    with stage(one_slow), serving_in_child() as served:
        served.finished(workload.QUESTION, **workload.OPTIONS)
        began = time.perf_counter()
        served.events(served.create("Slow?", **workload.OPTIONS), until="turn_end")
        report("One seat takes 6 s, the others 1 s: first text shown", time.perf_counter() - began, " s", goal=1.1)


def cacheable_share() -> None:
    with stage(disagreeing) as bench:
        ask(bench, "--rounds", "5")
        repeated = whole = 0
        for model in workload.SEATS:
            prompts = [asked.text for asked in bench.server.to(model)]
            for earlier, later in pairwise(prompts[1:]):
                repeated += len(earlier) * later.startswith(earlier)
                whole += len(later)
        report(
            "Rounds 2 to 5: input that repeats the seat's last request", 100 * repeated / whole, "%", 60, at_least=True
        )


def start() -> None:
    bare = "import click; click.command()(lambda: None)(['--help'])"
    libraries = "import gc; gc.disable(); import openai.resources.chat, pydantic_ai.models.openai, sqlalchemy"
    # A program takes a while to clean up at its exit, which comes after any first request.
    no_exit = f"{libraries}, os; os._exit(0)"
    with stage(lambda asked: agreeing(asked, 0)) as bench:
        ask(bench)
        helps = [(seconds_of(*COMMAND, "--help"), seconds_of(sys.executable, "-c", bare)) for _ in range(3 * RUNS)]
        asks = [(ask(bench)[0], seconds_of(sys.executable, "-c", libraries)) for _ in range(2 * RUNS)]
        strict = [(ask(bench)[0], seconds_of(sys.executable, "-c", no_exit)) for _ in range(2 * RUNS)]
    for what, against, pairs, goal in (
        ("--help", "a bare Click program", helps, 2.5),
        ("From `ask` to its first request", "importing its libraries", asks, 1.1),
        ("The same", "that import without its exit", strict, None),
    ):
        report(what, statistics.median(ours for ours, _ in pairs), " s")
        report(f"{what}, over {against}", statistics.median(ours / theirs for ours, theirs in pairs), goal=goal)


def main() -> None:
    agreement()
    omitted_challenges()
    slow_seat()
    cacheable_share()
    start()
