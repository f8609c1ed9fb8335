"""Shows how far a download or a long run has got."""

import time
from collections.abc import Sequence
from typing import Self

import click
from rich import progress as bars
from rich.text import Text

from hemicycle.cli.streams import interactive, note
from hemicycle.cli.terminal import layout
from hemicycle.core.errors import InputError
from hemicycle.core.locale import Locale
from hemicycle.core.models import ModelSpec
from hemicycle.lab.job_runner import JobProgress
from hemicycle.models import home
from hemicycle.models.embedded.download import DownloadProgress, pull
from hemicycle.models.home import open_home

_STEPS = {"download": "downloading", "convert": "converting"}

_SECONDS_BETWEEN_LINES = 10


def pull_models(model_ids: Sequence[str], *, ask_first: bool) -> list[ModelSpec]:
    """Fetch those that are missing; with no ids, the default panel's."""
    catalogue = open_home().catalogue
    default = [model for model in catalogue.usable_by_default({"local"}) if not catalogue.is_own(model.id)]
    models = [catalogue.spec(model_id) for model_id in model_ids] or default
    if remote := next((model for model in models if model.provider != "local"), None):
        raise InputError(
            f"{remote.id} is served by {remote.provider}, so there is nothing to pull. Name an embedded model."
        )
    if absent := home.missing_downloads(models):
        note(home.download_notice(absent))
        if ask_first and interactive() and not click.confirm("Download now?", default=True, err=True):
            raise InputError("Nothing was downloaded. Set a provider's key, or name other models with -m.")
        for download in absent:
            _pull(catalogue.spec(download.model))
    return models


def _pull(model: ModelSpec) -> None:
    console = layout.err()
    columns = bars.TextColumn("{task.description}", markup=False), bars.BarColumn(), bars.TaskProgressColumn()
    tasks: dict[str, bars.TaskID] = {}
    quarters: set[tuple[str, int]] = set()

    with bars.Progress(
        *columns, bars.TimeRemainingColumn(), console=console, disable=not console.is_terminal, refresh_per_second=4
    ) as bar:

        def show(progress: DownloadProgress) -> None:
            title = f"{model.id}: {_STEPS[progress.step]}"
            if title not in tasks:
                tasks[title] = bar.add_task(title)
            bar.update(tasks[title], completed=progress.done, total=progress.total)
            quarter = 4 * progress.done // max(progress.total, 1)
            if not console.is_terminal and (title, quarter) not in quarters:
                quarters.add((title, quarter))
                note(f"{title}, {25 * quarter}%")

        # A pull says nothing until its first byte, which a slow hub can take half a minute to send.
        show(DownloadProgress(model.name, "download", 0, 1))
        pull(model.name, show)


class ProgressBar:
    """A bar on a terminal; elsewhere, a line now and then."""

    def __init__(self) -> None:
        console = layout.err()
        self._bar = bars.Progress(
            bars.TextColumn("{task.description}", markup=False),
            bars.BarColumn(),
            bars.MofNCompleteColumn(),
            bars.TextColumn("{task.fields[spent]}", markup=False),
            bars.TimeRemainingColumn(elapsed_when_finished=True),
            console=console,
            disable=not console.is_terminal,
            refresh_per_second=2,
            speed_estimate_period=3600,
        )
        self._tasks: dict[str, bars.TaskID] = {}
        self._last_line = 0.0

    def __enter__(self) -> Self:
        if not self._bar.disable:
            self._bar.start()
        return self

    def __exit__(self, *exception: object) -> None:
        if not self._bar.disable:
            self._bar.stop()

    def show(self, progress: JobProgress) -> None:
        spent = f"cost {Locale('en').money(progress.spent)}"
        if not progress.total:
            self._bar.console.print(Text(progress.title), soft_wrap=True)
        elif not self._bar.disable:
            if progress.title not in self._tasks:
                self._tasks[progress.title] = self._bar.add_task(progress.title, spent=spent)
            self._bar.update(self._tasks[progress.title], completed=progress.done, total=progress.total, spent=spent)
        elif progress.done in (0, progress.total) or time.monotonic() - self._last_line > _SECONDS_BETWEEN_LINES:
            self._last_line = time.monotonic()
            note(f"{progress.title}: {progress.done} of {progress.total}, {spent}")
