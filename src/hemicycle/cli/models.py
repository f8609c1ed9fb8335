"""`hemicycle models`."""

import click

from hemicycle.cli import flags
from hemicycle.cli.streams import note, print_json, printing


@click.group(invoke_without_command=True, short_help="List the models, or download embedded ones.")
@flags.as_json
@click.pass_context
def models(context: click.Context, as_json: bool) -> None:
    """List the models, their prices, and what each still needs. Any provider:model works without being listed."""
    if context.invoked_subcommand:
        return
    import asyncio

    from hemicycle.models import ollama
    from hemicycle.models.checkup import state_of
    from hemicycle.models.home import open_home

    catalogue = open_home().catalogue
    names = [*catalogue.ids(), *asyncio.run(ollama.installed(catalogue))]
    states = [state_of(catalogue, catalogue.spec(name)) for name in names]
    if as_json:
        print_json({"models": [state.model_dump(mode="json") for state in states], "total": len(states)})
        return
    from hemicycle.cli.terminal import consoles, inventory

    with printing():
        inventory.print_models(consoles.out(), states)


@models.command()
@click.argument("names", nargs=-1, metavar="[MODEL]...")
@flags.as_json
def pull(names: tuple[str, ...], as_json: bool) -> None:
    """Download embedded models. With no MODEL, the two of the default panel."""
    from hemicycle.cli.pulling import pull_models
    from hemicycle.models.embedded.weights import locate

    pulled = pull_models([name for given in names for name in given.split(",") if name], ask_first=False)
    if as_json:
        print_json({"models": [{"id": model.id, "path": str(locate(model.name))} for model in pulled]})
    for model in pulled:
        note(f"{model.id} is ready: {locate(model.name)}")
