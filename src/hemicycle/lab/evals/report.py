"""An eval's result in words, in plots, and on disk."""

import csv
import io
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from jinja2 import FileSystemLoader

from hemicycle.core.blocks import Block, Heading, Table
from hemicycle.core.text import in_a_cell, inert_line, one_line
from hemicycle.lab import statistics
from hemicycle.lab.evals.result import MEMBER, PROTOCOL, SELF_CONSISTENCY, Comparison, Question, Result
from hemicycle.lab.job_runner import JobRunner
from hemicycle.lab.wording import LabLocale
from hemicycle.reports import html
from hemicycle.reports.saving import to_json, write_file

LEFT, RIGHT, TOP, BOTTOM = 52, 456, 12, 252
_MOST_TICKS = 5

_QUESTION_CHARACTERS = 400


def title_of(result: Result, arm: str, locale: LabLocale) -> str:
    if arm.startswith(MEMBER):
        return arm.removeprefix(MEMBER)
    if arm == SELF_CONSISTENCY:
        return locale.phrase("arm_self_consistency", model=result.arms[arm].model)
    return result.protocol if arm == PROTOCOL else locale.phrase("arm_vote")


def conclusion(result: Result, locale: LabLocale) -> str:
    if not result.comparisons:
        ((name, arm),) = result.arms.items()
        return locale.phrase("one_arm", arm=title_of(result, name, locale), accuracy=locale.percent(arm.accuracy))
    main = result.comparisons[0]
    return locale.phrase(
        "no_difference" if not main.measurable else "better" if main.difference > 0 else "worse",
        arm=title_of(result, main.arm, locale),
        against=title_of(result, main.against, locale),
        difference=_points(main.difference, locale),
        interval=_span(main, locale),
        times=locale.number(result.arms[main.arm].tokens / max(1, result.arms[main.against].tokens), 1),
    )


def heading(result: Result, locale: LabLocale) -> str:
    return locale.phrase("eval", dataset=result.dataset, count=locale.number(result.questions))


def arms_grid(result: Result, locale: LabLocale) -> Table:
    return locale.grid(
        "arm accuracy interval calls tokens cost",
        (
            [
                title_of(result, name, locale),
                locale.percent(arm.accuracy),
                locale.phrase("span", low=locale.number(100 * arm.low, 1), high=locale.number(100 * arm.high, 1)),
                locale.number(arm.calls),
                locale.number(arm.tokens),
                locale.money(arm.cost_usd),
            ]
            for name, arm in result.arms.items()
        ),
    )


def comparisons_grid(result: Result, locale: LabLocale) -> Table:
    ties = any(one.ties_won or one.ties_lost for one in result.comparisons)
    return locale.grid(
        "comparison points interval repaired broken" + " ties" * ties,
        (
            [
                locale.phrase(
                    "against", arm=title_of(result, one.arm, locale), against=title_of(result, one.against, locale)
                ),
                _points(one.difference, locale),
                _span(one, locale),
                str(one.repaired),
                str(one.broken),
                *[f"{one.ties_won}, {one.ties_lost}"] * ties,
            ]
            for one in result.comparisons
        ),
    )


def notes(result: Result, locale: LabLocale) -> Iterator[str]:
    yield locale.phrase(
        "eval_method", match=result.match, calls=locale.number(result.usage.calls), cost=locale.price(result.usage)
    )
    if SELF_CONSISTENCY in result.arms:
        yield locale.phrase("best_in_hindsight")
    if (arm := result.arms.get(PROTOCOL)) and arm.calibration_error is not None:
        yield locale.phrase("calibration_error", name=result.calibration, error=locale.number(arm.calibration_error, 3))
    if silent := [
        f"{title_of(result, name, locale)} ({arm.unanswered})" for name, arm in result.arms.items() if arm.unanswered
    ]:
        yield locale.phrase("unanswered", arms=", ".join(silent))


def eval_report(result: Result, locale: LabLocale) -> Iterator[Block | str]:
    yield Heading(heading(result, locale))
    yield arms_grid(result, locale)
    if result.comparisons:
        yield comparisons_grid(result, locale)
    yield Heading(result.conclusion)
    yield " ".join(notes(result, locale))
    yield from (warning.message for warning in result.warnings)


def _points(share: float, locale: LabLocale) -> str:
    points = round(100 * share, 1)
    return ("+" if points > 0 else "") + locale.number(points or 0, 1)


def _span(one: Comparison, locale: LabLocale) -> str:
    return locale.phrase("span", low=_points(one.low, locale), high=_points(one.high, locale))


@dataclass(frozen=True)
class Dot:
    x: float
    y: float
    low: float
    high: float
    mark: str
    title: str
    colour: str


@dataclass(frozen=True)
class Plot:
    title: str
    caption: str
    across: str
    across_ticks: list[tuple[float, str]]
    up_ticks: list[tuple[float, str]]
    dots: list[Dot]
    diagonal: bool = False


def plots(result: Result, locale: LabLocale) -> list[Plot]:
    return [plot for plot in (_against_cost(result, locale), _reliability(result, locale)) if plot]


def _against_cost(result: Result, locale: LabLocale) -> Plot:
    arms = result.arms
    priced = all(arm.cost_usd for arm in arms.values())
    costs = {name: ((arm.cost_usd or 0) if priced else arm.tokens) / result.questions for name, arm in arms.items()}
    across = _ticks(0, max(costs.values()) * 1.05 or 1)
    up = _ticks(min(arm.low for arm in arms.values()), max(arm.high for arm in arms.values()))
    x, y = _scale(across, LEFT, RIGHT), _scale(up, BOTTOM, TOP)
    return Plot(
        locale.phrase("plot_cost"),
        locale.phrase("plot_cost_caption"),
        locale.phrase("cost_a_question" if priced else "tokens_a_question"),
        [(x(tick), locale.money(tick) if priced else locale.number(tick)) for tick in across],
        [(y(tick), locale.percent(tick, 0 if up[1] - up[0] > 0.009 else 1)) for tick in up],
        [
            Dot(
                x(costs[name]),
                y(arm.accuracy),
                y(arm.low),
                y(arm.high),
                str(rank),
                f"{title_of(result, name, locale)}, {locale.percent(arm.accuracy)}",
                "ink" if name == PROTOCOL else f"seat-{rank % 5}",
            )
            for rank, (name, arm) in enumerate(arms.items(), 1)
        ],
    )


def _reliability(result: Result, locale: LabLocale) -> Plot | None:
    """Of the calibration if there was one; else of stated confidence, to show how little it is worth."""
    name = PROTOCOL if PROTOCOL in result.arms else next(iter(result.arms))
    answers = [item.arms[name] for item in result.items]
    calibrated = [(one.probability, float(one.correct)) for one in answers if one.probability is not None]
    pairs = calibrated or [(one.confidence / 100, float(one.correct)) for one in answers if one.confidence is not None]
    if not pairs:
        return None
    ticks = _ticks(0, 1)
    x, y = _scale(ticks, LEFT, RIGHT), _scale(ticks, BOTTOM, TOP)
    kind = "probability" if calibrated else "confidence"
    return Plot(
        locale.phrase("plot_reliability", arm=title_of(result, name, locale)),
        locale.phrase(f"plot_{kind}_caption"),
        locale.phrase(f"axis_{kind}"),
        [(x(tick), locale.percent(tick, 0) if calibrated else locale.number(100 * tick)) for tick in ticks],
        [(y(tick), locale.percent(tick, 0)) for tick in ticks],
        [
            Dot(
                x(one.mean_probability),
                y(one.accuracy.estimate),
                y(one.accuracy.low),
                y(one.accuracy.high),
                str(rank),
                locale.phrase(
                    "bin",
                    mean=locale.number(100 * one.mean_probability),
                    accuracy=locale.percent(one.accuracy.estimate, 0),
                    count=one.count,
                ),
                "ink",
            )
            for rank, one in enumerate(statistics.reliability([p for p, _ in pairs], [c for _, c in pairs]), 1)
        ],
        diagonal=True,
    )


def _ticks(low: float, high: float) -> list[float]:
    """Round values that enclose the range."""
    rough = (high - low) / _MOST_TICKS
    power = 10 ** math.floor(math.log10(rough))
    step = next(power * times for times in (1, 2, 5, 10) if power * times >= rough * (1 - 1e-9))
    return [round(n * step, 12) for n in range(math.floor(low / step + 1e-9), math.ceil(high / step - 1e-9) + 1)]


def _scale(ticks: Sequence[float], start: float, end: float) -> Callable[[float], float]:
    return lambda value: round(start + (end - start) * (value - ticks[0]) / (ticks[-1] - ticks[0]), 1)


async def save(runner: JobRunner, result: Result, locale: LabLocale, stems: Sequence[Path]) -> None:
    """For each stem, STEM.json, STEM.csv and STEM.html, and the transcripts in the folder STEM."""
    for stem in stems:
        write_file(stem.with_suffix(".json"), to_json(result))
        write_file(stem.with_suffix(".csv"), as_csv(result))
        write_file(stem.with_suffix(".html"), as_html(result, locale, stem.name))
    for debate_id in filter(None, (item.debate_id for item in result.items)):
        page = html.to_html(await runner.get(debate_id))
        for stem in stems:
            write_file(stem / f"{debate_id}.html", page)


def as_csv(result: Result) -> str:
    """With a byte order mark, without which Excel garbles accents."""
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(
        map(in_a_cell, ["id", "question", "gold", *result.arms, *(f"{name} correct" for name in result.arms)])
    )
    for item in result.items:
        answers = [item.arms[name] for name in result.arms]
        said = [item.id, item.question, item.gold, *(one.answer or "" for one in answers)]
        writer.writerow([*map(in_a_cell, said), *(f"{float(one.correct):.3g}" for one in answers)])
    return "\ufeff" + text.getvalue()


def as_html(result: Result, locale: LabLocale, transcripts: str) -> str:
    templates = html.templates().overlay(loader=FileSystemLoader([Path(__file__).parent / "page", html.PAGE]))
    main = result.comparisons[0] if result.comparisons else None

    def gain(item: Question) -> float:
        return float(item.arms[main.arm].correct) - float(item.arms[main.against].correct) if main else 0

    return templates.get_template("eval.html").render(
        say=locale.phrase,
        language=locale.say("language"),
        plain=lambda text: one_line(inert_line(text or ""), _QUESTION_CHARACTERS),
        result=result,
        main=main,
        heading=heading(result, locale),
        titles={name: title_of(result, name, locale) for name in result.arms},
        arms=arms_grid(result, locale),
        comparisons=comparisons_grid(result, locale),
        notes=list(notes(result, locale)),
        plots=plots(result, locale),
        frame={"LEFT": LEFT, "RIGHT": RIGHT, "TOP": TOP, "BOTTOM": BOTTOM},
        repaired=[item for item in result.items if gain(item) > 0],
        broken=[item for item in result.items if gain(item) < 0],
        transcripts=transcripts,
    )
