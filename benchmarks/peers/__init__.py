"""Two other tools on the same simulated provider, each installed in its own environment under .venv-peers."""

import json
import os
import re
import statistics
import subprocess
import sys
import time
from functools import partial
from pathlib import Path

from benchmarks import workload
from benchmarks.one_debate import RUNS, ask
from benchmarks.workload import REPLY_CHARACTERS, agreeing, input_tokens, prose, report, stage
from tests.loopback.exchange import Act, Asked
from tests.loopback.prompt_cache import bill
from tests.server.harness import serving_in_child
from tests.workbench import Workbench

PEERS = {"llm-council-core": "0.53.0", "dissenter": "3.2.0"}
_ENVIRONMENTS = Path(__file__).parents[2] / ".venv-peers"
_QUIET = {
    "LITELLM_LOCAL_MODEL_COST_MAP": "True",
    "LLM_COUNCIL_OFFLINE": "true",
    "LLM_COUNCIL_TELEMETRY": "off",
    "OPENROUTER_API_KEY": "made-up",
}
_LAST_CLAUSE = "The last clause lets either party leave."
_INPUT, _CACHE_WRITE, _CACHE_READ, _OUTPUT = 3.0, 3.75, 0.3, 15.0
"""Anthropic's dollars for a million tokens of Claude Sonnet 4.6, with its five-minute cache."""


def installed(name: str) -> Path:
    folder = _ENVIRONMENTS / f"{name}-{PEERS[name]}"
    if not (folder / ".installed").exists():
        subprocess.run([sys.executable, "-m", "venv", "--clear", folder], check=True)
        subprocess.run([folder / "bin/pip", "install", "--quiet", f"{name}=={PEERS[name]}"], check=True)
        (folder / ".installed").touch()
    return folder / "bin/python"


def in_their_format(asked: Asked, seconds: float = 1.0) -> Act:
    if labels := sorted(set(re.findall(r"Response [A-E]\b", asked.text))) if '"ranking"' in asked.text else []:
        ending = f"```json\n{json.dumps({'ranking': labels, 'scores': dict.fromkeys(labels, 8)})}\n```"
    else:
        ending = "---CONFIDENCE---\nScore: 8/10\nWould change if: the team grew." * ("---CONFIDENCE---" in asked.text)
    return Act(text=f"{prose(REPLY_CHARACTERS - len(ending))}\n\n{ending}", delay=seconds)


def drive(
    bench: Workbench, name: str, question: str = workload.QUESTION, prefix: str = "openai/"
) -> tuple[float, float]:
    """As `ask` does."""
    command = [installed(name), "-P", Path(__file__).with_name("driver.py"), name, bench.server.url, question]
    bench.server.requests.clear()
    began = time.time()
    env = {"HOME": str(bench.home), "MODEL_PREFIX": prefix, **_QUIET}
    ran = subprocess.run(command, cwd=bench.home, env=env, capture_output=True, text=True)
    assert ran.returncode == 0, ran.stderr
    first = workload.arrival(bench.server.requests[0])
    return first - began, float(ran.stdout.split()[-1]) - first


def times() -> None:
    """The tools take turns, so that a change in the machine's speed falls on all alike."""
    served = "Hemicycle through a server"
    runs: dict[str, list[tuple[float, float]]] = {name: [] for name in ("Hemicycle", served, *PEERS)}
    requests = {}
    with stage(agreeing) as bench, serving_in_child() as server:
        remote = os.environ | {"HEMICYCLE_URL": server.url, "HEMICYCLE_TOKEN": server.admin}
        for _ in range(RUNS + 1):
            for name, done in runs.items():
                bench.server.usually = in_their_format if name in PEERS else agreeing
                done.append(drive(bench, name) if name in PEERS else ask(bench, env=remote if name == served else None))
                requests[name] = list(bench.server.requests)
    whole = {name: statistics.median(map(sum, done[1:])) for name, done in runs.items()}
    for name, (_, *done) in runs.items():
        title = f"{name} {PEERS.get(name, '')}".strip()
        report(f"{title}: calls", len(requests[name]))
        report(f"{title}: input tokens", input_tokens(requests[name]))
        report(f"{title}: from its start to its first request", statistics.median(run[0] for run in done), " s")
        report(f"{title}: from there to its verdict", statistics.median(run[1] for run in done), " s")
    for name, goal in (("Hemicycle", 1.2), (served, 1)):
        report(f"{name}: start to verdict, over llm-council-core", whole[name] / whole["llm-council-core"], goal=goal)


def dollars(requests: list[Asked]) -> float:
    """Each model has a cache of its own."""
    total = 0.0
    for model in {asked.model for asked in requests}:
        own = [asked for asked in requests if asked.model == model]
        for asked, (read, written) in zip(own, bill(own), strict=True):
            fresh = max(0, asked.billed[0] - read - written)
            total += fresh * _INPUT + written * _CACHE_WRITE + read * _CACHE_READ + asked.billed[1] * _OUTPUT
    return total / 1e6


def bills() -> None:
    """The peers take no file, so they get its text after the question. Every model is named as one of Anthropic's."""
    clauses = [f"Clause {number}: {prose(385)}." for number in range(200)]
    contract = " ".join([*clauses, _LAST_CLAUSE])
    paid = {}
    for name in (*PEERS, "Hemicycle"):
        with stage(partial(in_their_format if name in PEERS else agreeing, seconds=0)) as bench:
            if name in PEERS:
                drive(bench, name, f"{workload.QUESTION}\n\n{contract}", "anthropic/claude-sonnet-4-6-")
            else:
                bench.configure(**{model: {"wire": "anthropic"} for model in [*workload.SEATS, "j"]})
                (bench.home / "contract.txt").write_text(contract)
                ask(bench, "-f", str(bench.home / "contract.txt"))
            requests = bench.server.requests
            readers = {asked.model for asked in requests if contract in asked.text and not asked.model.endswith("j")}
            paid[name] = 100 * dollars(requests)
            report(f"{name}, with {len(contract) // 4:,} tokens attached: seats that read it all", len(readers))
            report("Its input tokens", input_tokens(requests))
            goal = None if name in PEERS else round(min(paid[peer] for peer in PEERS))
            report("Its bill at Anthropic's prices, with its cache", paid[name], " cents", goal=goal)


def main() -> None:
    times()
    bills()
