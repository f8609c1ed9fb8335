"""How much time the engine adds to the models' own, from the first call to the verdict.

Five simulated seats open with one answer in five wordings and settle in round 1; then a judge rules. Each call takes
a fixed time, so the critical path is three calls long. The real command runs in its own process, over real HTTP.

    .venv/bin/python -m benchmarks.critical_path [--latency SECONDS] [--runs N]
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from datetime import datetime
from pathlib import Path

from tests.loopback.exchange import Act, Asked
from tests.loopback.server import Loopback

SEATS = dict(
    zip("abcde", ["A monolith", "One deployable", "Go monolithic", "A single service", "No microservices"], strict=True)
)
GOAL = 1.1
CALLS_ON_THE_PATH = 3


def act(asked: Asked, latency: float) -> Act:
    if asked.judging:
        return Act({"same_answers": [asked.table]}, delay=latency)
    opening = asked.round == 0
    return Act(
        {"answer": SEATS[asked.model] if opening else asked.table[0], "confidence": 70 if opening else 80},
        delay=latency,
    )


def one_run(latency: float, formats: list[str]) -> float:
    """The time from the first request's arrival to the stored end of the debate, over the critical path."""
    with Loopback() as server, tempfile.TemporaryDirectory() as home:
        server.usually = lambda asked: act(asked, latency)
        entries = [server.entry(model, formats[rank % len(formats)]) for rank, model in enumerate([*SEATS, "j"])]
        Path(home, "hemicycle.toml").write_text("\n".join(entries))
        environment = {name: value for name, value in os.environ.items() if not name.startswith("HEMICYCLE_")}
        environment |= {"HEMICYCLE_HOME": home, "HEMICYCLE_LOOPBACK_ONLY": "1", "LOOPBACK_KEY": "made-up"}
        command = [
            sys.executable,
            "-m",
            "hemicycle",
            "ask",
            "Monolith?",
            "-m",
            ",".join(SEATS),
            "--judge",
            "j",
            "--json",
        ]
        debate = json.loads(subprocess.run(command, env=environment, capture_output=True, check=True).stdout)
    if (debate["usage"]["calls"], debate["verdict"]["tally"]["switches"]) != (11, []):
        raise SystemExit("The debate did not take 11 calls with no switch.")
    first_call = server.requests[0].at + time.time() - time.monotonic()
    return (datetime.fromisoformat(debate["completed_at"]).timestamp() - first_call) / (CALLS_ON_THE_PATH * latency)


def help_seconds() -> float:
    began = time.perf_counter()
    subprocess.run([sys.executable, "-m", "hemicycle", "--help"], capture_output=True, check=True)
    return time.perf_counter() - began


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--latency", type=float, default=1.0, help="seconds that each simulated call takes")
    parser.add_argument("--runs", type=int, default=5)
    options = parser.parse_args()
    medians = []
    for formats in (["openai"], ["openai", "anthropic", "gemini"]):
        ratios = [one_run(options.latency, formats) for _ in range(options.runs)]
        medians.append(statistics.median(ratios))
        print(f"{', '.join(formats)}: median {medians[-1]:.3f}, worst {max(ratios):.3f} times the critical path")
    print(f"--help: {statistics.median(help_seconds() for _ in range(options.runs)):.2f} s")
    return 0 if max(medians) <= GOAL else 1


if __name__ == "__main__":
    sys.exit(main())
