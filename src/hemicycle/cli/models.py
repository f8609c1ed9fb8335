"""`hemicycle models`."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import click

from hemicycle.cli import flags
from hemicycle.cli.streams import note, print_json, printing

if TYPE_CHECKING:
    from hemicycle.client.replies import ServedModel
    from hemicycle.models.checkup import ModelState


@click.group(invoke_without_command=True, short_help="List the models, or download embedded ones.")
@flags.as_json
@click.pass_context
def models(context: click.Context, as_json: bool) -> None:
    """List the models, their prices, and what each still needs. Locally, any provider:model also works."""
    if context.invoked_subcommand:
        return
    states = _states()
    if as_json:
        print_json({"models": [state.model_dump(mode="json") for state in states], "total": len(states)})
        return
    from hemicycle.cli.terminal import consoles, inventory

    with printing():
        inventory.print_models(consoles.out(), states)


def _states() -> "Sequence[ModelState | ServedModel]":
    from hemicycle.cli.opening import is_remote, with_client

    if is_remote():
        return with_client(lambda client: client.models())
    import asyncio

    from hemicycle.models import served
    from hemicycle.models.checkup import state_of
    from hemicycle.models.home import open_home

    catalogue = open_home().catalogue
    names = [*catalogue.ids(), *asyncio.run(served.in_ollama(catalogue))]
    return [state_of(catalogue, catalogue.spec(name)) for name in names]


@models.command()
@click.argument("names", nargs=-1, metavar="[MODEL]...")
@flags.as_json
def pull(names: tuple[str, ...], as_json: bool) -> None:
    """Download embedded models to this machine. With no MODEL, the two of the default panel."""
    from hemicycle.cli.opening import is_remote
    from hemicycle.cli.pulling import pull_models
    from hemicycle.models.embedded.weights import locate

    if is_remote():
        note("This downloads to this machine, not to the server at HEMICYCLE_URL. For the server, run it there.")
    pulled = pull_models([name for given in names for name in given.split(",") if name], ask_first=False)
    if as_json:
        print_json({"models": [{"id": model.id, "path": str(locate(model.name))} for model in pulled]})
    for model in pulled:
        note(f"{model.id} is ready: {locate(model.name)}")
