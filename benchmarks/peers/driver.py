"""Runs in a peer's environment: holds its nearest protocol through its Python interface, and prints when it ended."""

import asyncio
import json
import os
import sys
import time
from pathlib import Path
from typing import Any

PREFIX = os.environ["MODEL_PREFIX"]
SEATS = [f"{PREFIX}{name}" for name in "abcde"]
JUDGE = f"{PREFIX}j"


def refuse_other_hosts(event: str, arguments: tuple[Any, ...]) -> None:
    host = arguments[0] if event == "socket.getaddrinfo" else arguments[1][0] if event == "socket.connect" else None
    if host not in (None, "127.0.0.1", b"127.0.0.1"):
        raise OSError(f"The benchmark allows no connection to {host!r}.")


async def council(url: str, question: str) -> str:
    """Answers, ranked reviews, and a chairman."""
    provider = {"enabled": True, "base_url": f"{url}/v1/chat/completions"}
    settings = Path("llm_council.yaml")
    settings.write_text(json.dumps({"council": {"gateways": {"providers": {"openrouter": provider}}}}))  # noqa: ASYNC240
    os.environ.update(LLM_COUNCIL_CONFIG=str(settings), LLM_COUNCIL_CHAIRMAN=JUDGE, LLM_COUNCIL_MODELS=",".join(SEATS))
    from llm_council.council import run_full_council

    answers, reviews, verdict, _ = await run_full_council(question, bypass_cache=True, models=SEATS)
    assert (len(answers), len(reviews)) == (5, 5)
    return str(verdict["response"])


async def dissent(url: str, question: str) -> str:
    """Answers, the critique round of `--deep`, and a chairman."""
    from dissenter.config import DissentConfig
    from dissenter.runner import run_all_rounds
    from dissenter.synthesis import synthesize

    def model(name: str, role: str) -> dict[str, object]:
        address = url if name.startswith("anthropic/") else f"{url}/v1"
        return {"id": name, "role": role, "api_key": "made-up", "extra": {"api_base": address}}

    panel, chair = [model(name, "analyst") for name in SEATS], [model(JUDGE, "chairman")]
    settings = DissentConfig(rounds=[{"name": "debate", "models": panel}, {"name": "final", "models": chair}])
    rounds = await run_all_rounds(settings, question, deep=True)
    assert [len(held.successful) for held in rounds[:2]] == [5, 5]
    return str((await synthesize(question, rounds, settings))[0])


async def main(name: str, url: str, question: str) -> None:
    verdict = await {"llm-council-core": council, "dissenter": dissent}[name](url, question)
    assert len(verdict) > 1000, verdict
    print(time.time())


if __name__ == "__main__":
    sys.addaudithook(refuse_other_hosts)
    asyncio.run(main(*sys.argv[1:]))
