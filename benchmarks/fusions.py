"""Measures the audit of a fusion.

python -m benchmarks.fusions FILE     replays recorded drafts and writers through the protocol
python -m benchmarks.fusions --speed  the audit's processor time, and how long it holds up other debates

FILE is gzipped JSON Lines with `question`, `members{model: text}` and `fused{writer: {text, score}}`.
"""

import argparse
import asyncio
import gzip
import json
import random
import tempfile
import time
from pathlib import Path
from statistics import correlation, fmean

from hemicycle import Chamber, ScriptedModel
from hemicycle.protocols.fuse.audit import Draft, Drafts


async def kept(chamber, question, drafts, report):
    def writing(prompt):
        return {} if "Map them" in prompt[:200] else "NOTHING" if prompt.startswith("You fused") else report

    models = [ScriptedModel(name, [text]) for name, text in drafts.items()]
    options = {"models": models, "judge": ScriptedModel("writer", writing), "no_tools": True}
    debate = await chamber.wait((await chamber.create(question, protocol="fuse", **options)).id)
    assert debate.verdict.synthesizer_model == "writer", debate.warnings
    return debate.details.audit.kept


def rank_correlation(first, second):
    def ranks(values):
        ordered = sorted(values)
        return [ordered.index(value) + (ordered.count(value) - 1) / 2 for value in values]

    return correlation(ranks(first), ranks(second))


async def replay(chamber, path):
    rows = [json.loads(line) for line in gzip.decompress(path.read_bytes()).splitlines()]
    shares, scores, by_kept, by_length, padding = {}, {}, [], [], []
    for rank, row in enumerate(rows):
        fused = row["fused"]
        own = {name: await kept(chamber, row["question"], row["members"], one["text"]) for name, one in fused.items()}
        for name, share in own.items():
            shares.setdefault(name, []).append(share)
            scores.setdefault(name, []).append(fused[name]["score"])
        marks = [one["score"] for one in fused.values()]
        if len(set(marks)) > 1:
            by_kept.append(rank_correlation(list(own.values()), marks))
            by_length.append(rank_correlation([len(one["text"]) for one in fused.values()], marks))
        name = list(fused)[rank % len(fused)]
        padded = f"{fused[name]['text']}\n\n{next(iter(rows[rank - 1]['members'].values()))}"
        padding.append(await kept(chamber, row["question"], row["members"], padded) - own[name])
    for name in shares:
        print(f"{name:12} kept {fmean(shares[name]):.2f}, score {fmean(scores[name]):.1f}")
    overall = rank_correlation(list(map(fmean, shares.values())), list(map(fmean, scores.values())))
    print(f"Rank correlation over writers: {overall:.2f}")
    print(f"Within a task: {fmean(by_kept):.2f}, against {fmean(by_length):.2f} for length")
    print(f"Padding with a draft of another task adds {fmean(padding):.3f}")


def made_up(seed, characters):
    """Sentences of 20 words, some of which are far more common than others."""
    draws, words = (
        random.Random(seed),
        [f"{random.Random(n).getrandbits(32):x}".translate(_LETTERS) for n in range(5000)],
    )
    weights = [1 / rank for rank in range(1, len(words) + 1)]
    sentences = (" ".join(draws.choices(words, weights, k=20)).capitalize() + "." for _ in range(characters // 150))
    return "\n\n".join(sentences)[:characters]


async def speed(chamber):
    drafts = {name: made_up(name, 50_000) for name in "abcd"}
    report = "\n\n".join(text[:19_000] for text in drafts.values())
    began = time.process_time()
    Drafts([Draft(name, name, text) for name, text in drafts.items()]).audited(report)
    print(f"Four drafts of 50,000 characters: {time.process_time() - began:.2f} s of processor time")
    await kept(chamber, "A first one, which loads the code.", {"a": "One draft.", "b": "Two drafts."}, "A report.")
    fusion, longest = asyncio.create_task(kept(chamber, "A question?", drafts, report)), 0.0
    while not fusion.done():
        began = time.monotonic()
        await asyncio.sleep(0.001)
        longest = max(longest, time.monotonic() - began)
    await fusion
    print(f"The longest wait of the event loop during that fusion: {1000 * longest:.0f} ms")


async def main(path):
    with tempfile.TemporaryDirectory() as home:
        async with Chamber(home=home) as chamber:
            await (replay(chamber, path) if path else speed(chamber))


_LETTERS = str.maketrans("0123456789", "ghijklmnop")

if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        "python -m benchmarks.fusions", description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("file", nargs="?", type=Path)
    parser.add_argument("--speed", action="store_true")
    arguments = parser.parse_args()
    if bool(arguments.file) == arguments.speed:
        parser.error("give a FILE, or --speed")
    asyncio.run(main(arguments.file))
