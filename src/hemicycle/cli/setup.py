"""`hemicycle init` and `hemicycle doctor`."""

from pathlib import Path

import click

from hemicycle.cli import flags, status
from hemicycle.cli.streams import note, print_document, print_json, printing
from hemicycle.core.errors import InputError
from hemicycle.reports.saving import write_file


@click.command(short_help="Write a commented settings file.")
@click.option("--force", is_flag=True, help="Replace an existing file, and keep it beside the new one as .bak.")
@click.option("--print", "only_print", is_flag=True, help="Print the file and write nothing.")
def init(force: bool, only_print: bool) -> None:
    """Write a settings file in which every setting is shown and commented out."""
    from hemicycle.core.settings import home_folder, settings_path
    from hemicycle.store.owner_only import make_file, make_home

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
    "--live", is_flag=True, help="Also have each model of the panel and the settings take one real, paid turn."
)
@click.option("-m", "--models", default="", metavar="A,B,C", help="Check these models instead.")
@flags.as_json
def doctor(live: bool, models: str, as_json: bool) -> int:
    """Check the settings, the store, the keys and the default panel; or a server, its models and your token."""
    import asyncio

    from hemicycle.cli.opening import is_remote
    from hemicycle.cli.terminal import consoles, inventory
    from hemicycle.hosting.services import diagnose_all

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
            inventory.print_diagnosis(consoles.out(), diagnosis)
    return status.DONE if diagnosis.ok else status.FAILED
