"""Downloads embedded models, and shows how far it has got."""

from collections.abc import Sequence

import click
from rich import progress as bars

from hemicycle.cli.streams import interactive, note
from hemicycle.cli.terminal import consoles
from hemicycle.core.errors import InputError
from hemicycle.core.model_spec import ModelSpec
from hemicycle.models import downloads
from hemicycle.models.embedded.download import Progress, pull
from hemicycle.models.home import open_home

_STEPS = {"download": "downloading", "convert": "converting"}


def pull_models(model_ids: Sequence[str], *, ask_first: bool) -> list[ModelSpec]:
    """Fetch those that are missing; with no ids, the default panel's."""
    catalogue = open_home().catalogue
    default = [model for model in catalogue.usable_by_default({"local"}) if not catalogue.is_own(model.id)]
    models = [catalogue.spec(model_id) for model_id in model_ids] or default
    if remote := next((model for model in models if model.provider != "local"), None):
        raise InputError(
            f"{remote.id} is served by {remote.provider}, so there is nothing to pull. Name an embedded model."
        )
    if absent := downloads.missing(models):
        note(downloads.announcement(absent))
        if ask_first and interactive() and not click.confirm("Download now?", default=True, err=True):
            raise InputError("Nothing was downloaded. Set a provider's key, or name other models with -m.")
        for download in absent:
            _pull(catalogue.spec(download.model))
    return models


def _pull(model: ModelSpec) -> None:
    console = consoles.err()
    columns = bars.TextColumn("{task.description}", markup=False), bars.BarColumn(), bars.TaskProgressColumn()
    tasks: dict[str, bars.TaskID] = {}
    quarters: set[tuple[str, int]] = set()

    with bars.Progress(
        *columns, bars.TimeRemainingColumn(), console=console, disable=not console.is_terminal, refresh_per_second=4
    ) as bar:

        def show(progress: Progress) -> None:
            title = f"{model.id}: {_STEPS[progress.step]}"
            if title not in tasks:
                tasks[title] = bar.add_task(title)
            bar.update(tasks[title], completed=progress.done, total=progress.total)
            quarter = 4 * progress.done // max(progress.total, 1)
            if not console.is_terminal and (title, quarter) not in quarters:
                quarters.add((title, quarter))
                note(f"{title}, {25 * quarter}%")

        # A pull says nothing until its first byte, which a slow hub can take half a minute to send.
        show(Progress(model.name, "download", 0, 1))
        pull(model.name, show)
