"""`hemicycle init`, `doctor`, `health` and `models`."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import click

from hemicycle import __version__
from hemicycle.cli import flags, streams
from hemicycle.cli.streams import note, print_document, print_json, printing
from hemicycle.core.errors import InputError
from hemicycle.reports.saving import write_file

if TYPE_CHECKING:
    from hemicycle.client.replies import ServedHealth, ServedModel, ServedPanel
    from hemicycle.core.settings import NamedPanel
    from hemicycle.models.home import ModelState


@click.command(short_help="Write a commented settings file.")
@click.option("--force", is_flag=True, help="Replace an existing file, and keep it beside the new one as .bak.")
@click.option("--print", "only_print", is_flag=True, help="Print the file and write nothing.")
def init(force: bool, only_print: bool) -> None:
    """Write a settings file in which every setting is shown and commented out."""
    from hemicycle.core.settings import home_folder, settings_path
    from hemicycle.store.files import make_file, make_home

    template = (Path(__file__).parent / "hemicycle.toml").read_text(encoding="utf-8")
    if only_print:
        print_document(template)
        return
    path = settings_path(home_folder())
    try:
        make_home(home_folder())
        if path.is_file():
            if not force:
                raise InputError(f"{path} already exists. Edit it, or replace it with `hemicycle init --force`.")
            backups = (path.with_name(f"{path.name}.bak{number or ''}") for number in range(10_000))
            path.rename(backup := next(name for name in backups if not name.exists()))
            note(f"The old file is kept as {backup}")
        if not path.exists():
            path.parent.mkdir(parents=True, exist_ok=True)
            make_file(path)
    except OSError as error:
        raise InputError(f"Cannot write {path} ({error.strerror}). Set HEMICYCLE_HOME to a folder of yours.") from None
    write_file(path, template)
    print_document(f"{path}\n")


@click.command(short_help="Check the settings, the store and the models.")
@click.option(
    "--live", is_flag=True, help="Also test each model of the panel and the settings with real calls, which cost money."
)
@click.option("-m", "--models", default="", metavar="A,B,C", help="Check these models instead.")
@flags.as_json
def doctor(live: bool, models: str, as_json: bool) -> int:
    """Check the settings, the store, the keys and the default panel; or a server, its models and your token."""
    import asyncio

    from hemicycle.cli.opening import is_remote
    from hemicycle.cli.terminal import layout, tables
    from hemicycle.server.host import diagnose_all

    names = [name.strip() for name in models.split(",") if name.strip()]
    if not is_remote():
        diagnosis = asyncio.run(diagnose_all(live=live, names=names))
    elif live:
        raise click.UsageError("--live uses the providers' keys, so run it on the server, without HEMICYCLE_URL.")
    else:
        from hemicycle.cli.remote_diagnosis import diagnose_server

        diagnosis = asyncio.run(diagnose_server(names))
    if as_json:
        print_json(diagnosis)
    else:
        with printing():
            tables.print_diagnosis(layout.out(), diagnosis)
    return streams.DONE if diagnosis.ok else streams.FAILED


@click.command(short_help="Check that the server answers.")
@flags.as_json
def health(as_json: bool) -> int:
    """Check that the server at HEMICYCLE_URL answers; or, without one, that this machine's store opens."""
    from hemicycle.cli.opening import with_client
    from hemicycle.client.address import configured_url

    url = configured_url()
    found = with_client(lambda client: client.health()) if url else _local_health()
    if as_json:
        print_json(found)
    else:
        from hemicycle.cli.terminal import layout, tables

        facts = {
            "Status": found.status,
            "Server": url or "none: HEMICYCLE_URL is not set",
            "Version": f"{found.service} {found.version}",
            "Models": None if found.llm_models_count is None else f"{found.llm_models_count} ({found.llm_status})",
            "Failing": ", ".join(f"{model} ({cause})" for model, cause in found.failing_models.items()),
            "MCP tools": ", ".join(found.tools),
        }
        with printing():
            tables.print_facts(layout.out(), facts)
    return streams.DONE if found.ok else streams.FAILED


def _local_health() -> "ServedHealth":
    from hemicycle.cli.opening import with_chamber
    from hemicycle.client.replies import ServedHealth

    with_chamber(lambda chamber: chamber.list(limit=1))
    return ServedHealth(status="ok", service="hemicycle", version=__version__)


@click.group(invoke_without_command=True, short_help="List the models, or download embedded ones.")
@flags.as_json
@click.pass_context
def models(context: click.Context, as_json: bool) -> None:
    """List the models, their prices, and what each still needs. Locally, any provider:model also works."""
    if context.invoked_subcommand:
        return
    states, panels = _states(), _panels()
    if as_json:
        print_json(
            {
                "models": [state.model_dump(mode="json") for state in states],
                "total": len(states),
                "panels": {name: panel.model_dump() for name, panel in panels.items()},
            }
        )
        return
    from hemicycle.cli.terminal import layout, tables

    with printing():
        tables.print_models(layout.out(), states)
        if panels:
            layout.out().print()
            seated = {
                f"--panel {name}": ", ".join(panel.models) + "".join(f"; judge {one}" for one in panel.judge[:1])
                for name, panel in panels.items()
            }
            tables.print_facts(layout.out(), seated)


def _panels() -> "Mapping[str, NamedPanel | ServedPanel]":
    from hemicycle.cli.opening import is_remote, with_client
    from hemicycle.models.home import open_home

    return with_client(lambda client: client.panels()) if is_remote() else open_home().catalogue.settings.panels


def _states() -> "Sequence[ModelState | ServedModel]":
    from hemicycle.cli.opening import is_remote, with_client

    if is_remote():
        return with_client(lambda client: client.models())
    import asyncio

    from hemicycle.models import served
    from hemicycle.models.home import open_home, state_of

    catalogue = open_home().catalogue
    names = [*catalogue.ids(), *asyncio.run(served.in_ollama(catalogue))]
    return [state_of(catalogue, catalogue.spec(name)) for name in names]


@models.command()
@click.argument("names", nargs=-1, metavar="[MODEL]...")
@flags.as_json
def pull(names: tuple[str, ...], as_json: bool) -> None:
    """Download embedded models to this machine. With no MODEL, the two of the default panel."""
    from hemicycle.cli.opening import is_remote
    from hemicycle.cli.terminal.progress import pull_models
    from hemicycle.models.embedded.weights import locate

    if is_remote():
        note("This downloads to this machine, not to the server at HEMICYCLE_URL. For the server, run it there.")
    pulled = pull_models([name for given in names for name in given.split(",") if name], ask_first=False)
    if as_json:
        print_json({"models": [{"id": model.id, "path": str(locate(model.name))} for model in pulled]})
    for model in pulled:
        note(f"{model.id} is ready: {locate(model.name)}")
