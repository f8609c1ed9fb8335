"""Cross-validates the calibrated poll on recorded answers, through the code of `hemicycle calibrate`.

python -m benchmarks.recorded FILE -m a,b,c,d,e    one panel, over several splits into folds
python -m benchmarks.recorded FILE --panels 100    panels of five, drawn from the file's models
python -m benchmarks.recorded FILE --sizes         how far a fit on few labels is off on the other questions
python -m benchmarks.recorded FILE -m ... --replay whether the real protocol makes the decisions that are counted
python -m benchmarks.recorded FILE -m ... --batch  what `needs_review` catches, with and without a calibration
"""

import argparse
import asyncio
import json
import random
import re
import sys
import tempfile
from dataclasses import replace
from pathlib import Path
from statistics import fmean, median, quantiles

from hemicycle import Chamber, InputError, ScriptedModel
from hemicycle.core.calibration import Identity, Scope
from hemicycle.core.text import decode
from hemicycle.lab import calibrating
from hemicycle.lab.recorded import open_record
from hemicycle.store.calibrations import Calibrations

TARGET = 0.9
SIZES = (10, 20, 30, 50, 75, 100, 200, 400)
GOALS = {
    "at least as accurate as the best member": lambda got: got.accuracy >= got.best_member,
    "within 0.3 points of the majority, or above": lambda got: got.accuracy >= got.majority - 0.003,
    "at most 2.6 calls": lambda got: got.calls <= 2.6,
    "calibration error at most 0.03": lambda got: got.calibration_error <= 0.03,
}
FIGURES = {
    "best_member": ".2%",
    "majority": ".2%",
    "accuracy": ".2%",
    "calls": ".2f",
    "calibration_error": ".3f",
    "effective_voters": ".2f",
}


def read(path, models):
    return open_record(str(path), Path(), models, "poll")


def drawn_panels(path, count):
    first = next(line for line in decode(path.read_bytes()).split("\n") if line.strip())
    names, draws = sorted(json.loads(first)["answers"]), random.Random(0)
    return [read(path, draws.sample(names, min(5, len(names)))) for _ in range(count)]


def measure(records):
    """Each record is split into folds with a seed of its own. The first seed is the one that `calibrate` uses."""
    runs = [calibrating.calibrate(record, "benchmark", TARGET, seed).figures for seed, record in enumerate(records)]
    print(f"{len(records[0].items):,} questions, {len(runs)} runs\n{'':20}{'mean':>8}{'lowest':>8}{'highest':>8}")
    for name, form in FIGURES.items():
        if values := [value for run in runs if (value := getattr(run, name)) is not None]:
            print(f"{name:20}" + "".join(f"{pick(values):>8{form}}" for pick in (fmean, min, max)))
    leads = [100 * (run.accuracy - run.best_member) for run in runs]
    print(f"{'points over the best':20}" + "".join(f"{pick(leads):>+8.2f}" for pick in (fmean, min, max)))
    for goal, met in GOALS.items():
        print(f"{sum(map(met, runs)):>4} of {len(runs)}: {goal}")


def measure_sizes(records):
    print("labels  calibration error on the other questions: median, and 9 runs in 10 under")
    for size in (size for size in SIZES if 2 * size <= len(records[0].items)):
        errors = [held_out_error(record, size, random.Random(seed)) for seed, record in enumerate(records)]
        print(f"{size:>6}{median(errors):>8.3f}{quantiles(errors, n=10)[-1]:>8.3f}")


def held_out_error(record, size, draws):
    items = draws.sample(record.items, len(record.items))
    fitted = calibrating.fit(record, items[:size])
    outcomes = [calibrating.outcome_of(fitted, item, TARGET) for item in items[size:]]
    return calibrating.figures_of(replace(record, items=items[size:]), outcomes, TARGET).calibration_error


async def replay(record):
    """Every question as a real poll, under the fit of the folds that it is not in. Returns how many differ."""
    outcomes = list(calibrating.cross_validate(record, TARGET))
    # The answers are replayed as codes of one word, whatever kind they were.
    scope = Scope(models={model: Identity(provider="scripted", name=model) for model in record.models}, kinds=["name"])
    whole = calibrating.calibrate(replace(record, scope=scope), "fold", TARGET)
    models = [ScriptedModel(model, replaying(model, outcomes)) for model in record.models]
    differing = 0
    with tempfile.TemporaryDirectory() as home:
        async with Chamber(home=home, scripted=models) as chamber:
            for number, counted in enumerate(outcomes):
                fold = whole.model_copy(update={"models": counted.fit.order, "stages": counted.fit.stages})
                Calibrations(Path(home)).save(fold, replace=True)
                debate = await chamber.create(f"Recorded question {number}?", protocol="poll", calibration="fold")
                debate = await chamber.wait(debate.id)
                said = debate.verdict and (debate.verdict.answer, debate.verdict.trust.probability)
                wanted = None if counted.answer is None else (code_of(counted.answer), counted.probability)
                differing += (said, len(debate.opening_turns)) != (wanted, counted.calls)
    print(f"{len(outcomes) - differing:,} of {len(outcomes):,} polls gave the answer, probability and calls counted")
    return differing


async def through_batch(record):
    """Every question as a row. Under a calibration, each fold is a batch, with the fit of the other folds."""
    outcomes = list(calibrating.cross_validate(record, TARGET))
    scope = Scope(models={model: Identity(provider="scripted", name=model) for model in record.models}, kinds=["name"])
    whole = calibrating.calibrate(replace(record, scope=scope), "fold", TARGET)
    models = [ScriptedModel(model, replaying(model, outcomes)) for model in record.models]
    rows, folds = [{"number": number} for number in range(len(outcomes))], {}
    for row, outcome in zip(rows, outcomes, strict=True):
        folds.setdefault(id(outcome.fit), (outcome.fit, []))[1].append(row)
    question, runs = "Recorded question {number}?", {"calibrated": []}
    with tempfile.TemporaryDirectory() as home:
        async with Chamber(home=home, scripted=models) as chamber:
            runs["poll"] = await chamber.batch(rows, question, models=record.models)
            runs["--ask-all"] = await chamber.batch(rows, question, models=record.models, ask_all=True)
            for fit, own in folds.values():
                Calibrations(Path(home)).save(
                    whole.model_copy(update={"models": fit.order, "stages": fit.stages}), replace=True
                )
                runs["calibrated"] += await chamber.batch(own, question, calibration="fold")
    print(f"{len(rows):,} rows{'accuracy':>14}{'of unmarked':>13}{'marked':>9}{'errors caught':>15}")
    for name, result in runs.items():
        wrong = [row["answer"] not in map(code_of, outcomes[row["number"]].item.right) for row in result]
        marked = [row["needs_review"] for row in result]
        unmarked = fmean(not error for error, mark in zip(wrong, marked, strict=True) if not mark)
        caught = fmean(mark for error, mark in zip(wrong, marked, strict=True) if error)
        print(f"{name:14}{1 - fmean(wrong):>10.1%}{unmarked:>13.1%}{fmean(marked):>9.1%}{caught:>15.1%}")


def replaying(model, outcomes):
    def reply(prompt):
        answer = outcomes[int(re.search(r"Recorded question (\d+)", prompt)[1])].item.answers[model]
        return "" if answer is None else {"answer": code_of(answer)}

    return reply


def code_of(answer):
    """Recorded answers are compared as written, and a poll forgives case and punctuation."""
    return f"x{hash(answer) % 2**60:x}"


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("file", type=Path)
    parser.add_argument("-m", "--models", help="the panel; without it, panels are drawn")
    parser.add_argument("--seeds", type=int, default=10, help="how many splits into folds, for one panel")
    parser.add_argument("--panels", type=int, default=100, help="how many panels to draw")
    parser.add_argument("--sizes", action="store_true")
    parser.add_argument("--replay", action="store_true")
    parser.add_argument("--batch", action="store_true")
    given = parser.parse_args()
    try:
        if given.models:
            records = [read(given.file, given.models.split(","))] * given.seeds
        else:
            records = drawn_panels(given.file, 1 if given.replay or given.batch else given.panels)
        if given.replay:
            sys.exit(bool(asyncio.run(replay(records[0]))))
        if given.batch:
            sys.exit(asyncio.run(through_batch(records[0])))
        (measure_sizes if given.sizes else measure)(records)
    except (InputError, OSError) as error:
        parser.exit(2, f"Error: {error}\n")


if __name__ == "__main__":
    main()
