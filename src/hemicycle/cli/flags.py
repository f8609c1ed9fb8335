"""Flags that several commands share, those that come from the declared options, and their headings in --help."""

import sys
from collections.abc import Collection
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

import click

if TYPE_CHECKING:
    from hemicycle.engine.options import Options
    from hemicycle.protocols.registry import DeclaredOption


_FORMAT_OF_SUFFIX = {".html": "html", ".htm": "html", ".docx": "docx", ".json": "json", ".sarif": "sarif"}
_FORMAT_OF_SUFFIX |= dict.fromkeys([".md", ".markdown", ".txt", ""], "markdown")


class OwnOption(click.Option):
    def __init__(self, *arguments: Any, heading: str, **settings: Any) -> None:
        super().__init__(*arguments, **settings)
        self.heading = heading


class AskingCommand(click.Command):
    """It takes the options of a question, `without` some, or only those of one `protocol`.

    They are read on first use, which imports the protocols.
    """

    def __init__(self, *arguments: Any, without: Collection[str] = (), protocol: str = "", **settings: Any) -> None:
        self._protocol = protocol
        self._without: Collection[str] | None = without
        super().__init__(*arguments, **settings)

    @property
    def params(self) -> list[click.Parameter]:
        if self._without is not None:
            from hemicycle.protocols.registry import declared_options

            taken, self._without = {*self._without, *(own.name for own in self._params)}, None
            options = [option for option in declared_options().values() if option.name not in taken]
            if self._protocol:
                own = (one for one in options if self._protocol in (one.protocols or [self._protocol]))
                options = [option.model_copy(update={"apart": False}) for option in own]
            self._params[:0] = map(_flag, options)
        return self._params

    @params.setter
    def params(self, own: list[click.Parameter]) -> None:
        self._params = own

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        sections: dict[str, list[tuple[str, str]]] = {}
        for parameter in self.get_params(ctx):
            if isinstance(parameter, click.Option) and (record := parameter.get_help_record(ctx)):
                sections.setdefault(getattr(parameter, "heading", "Options"), []).append(record)
        for heading, records in sections.items():
            with formatter.section(heading):
                formatter.write_dl(records)


class ProtocolChoice(click.Choice[str]):
    """The protocols that are installed, read on first use."""

    def __init__(self) -> None:
        self.case_sensitive = True

    @property
    def choices(self) -> tuple[str, ...]:  # type: ignore[override]
        from hemicycle.protocols.registry import installed

        return tuple(installed())


def _flag(option: "DeclaredOption") -> click.Option:
    from hemicycle.protocols.registry import in_a_list

    name = option.name.replace("_", "-")
    settings: dict[str, Any] = {"help": option.help, "metavar": option.metavar or option.range or None, "default": None}
    if option.choices:
        settings["type"] = click.Choice(option.choices, case_sensitive=option.name != "effort")
    elif option.type == "boolean":
        name += f"/--no-{name}" * option.optional
        settings["is_flag"] = True
    elif option.type in ("array", "object"):
        settings |= {"multiple": True, "default": ()}
        settings["help"] += " Repeatable." * ("," not in option.metavar)
    else:
        settings["type"] = {"integer": int, "number": float, "string": str, "schema": str}[option.type]
    heading = f"Options of {in_a_list(option.protocols)}" if option.apart else "Options"
    return OwnOption([*filter(None, [option.short]), f"--{name}"], heading=heading, **settings)


def given_options(flags: dict[str, Any]) -> dict[str, Any]:
    """The values of the flags as the Chamber takes them. A command's own flags pass through."""
    from hemicycle.engine.options import with_schema_read
    from hemicycle.protocols.registry import declared_options

    options = {"protocol": "debate", "no_questions": False}
    given: dict[str, Any] = {}
    for name, value in flags.items():
        declared = declared_options().get(name)
        if declared is None or (value is not None and not isinstance(value, tuple)):
            given[name] = value
        elif name == "file":
            given[name] = list(value or ())
        elif value:
            given[name] = (
                dict(_pair(declared, text) for text in value) if declared.type == "object" else _names(name, value)
            )
    return dict(with_schema_read(cast("Options", options | given)))


def _names(name: str, values: tuple[str, ...]) -> list[str]:
    from hemicycle.core.request import split_names

    names = split_names(",".join(values))
    if not (names and isinstance(names, list)):
        raise click.UsageError(f"--{name} is empty. Give names separated by commas, or leave it out.")
    return names


def _pair(option: "DeclaredOption", text: str) -> tuple[str, str]:
    key, equals, value = text.partition("=")
    if not equals:
        raise click.UsageError(f"--{option.name} takes {option.metavar or 'NAME=VALUE'}, and got {text[:60]!r}.")
    return key, value


def format_of(form: str | None, output: Path | None, as_json: bool) -> str:
    form = "json" if as_json else form or _FORMAT_OF_SUFFIX.get(output.suffix.lower() if output else "")
    if form is None:
        raise click.UsageError(
            "The file's name must end in .md, .html, .docx, .json or .sarif, unless --format is given."
        )
    if form == "docx" and str(output or "-") == "-" and sys.stdout.isatty():
        raise click.UsageError("A terminal cannot show a Word file. Give a file name, as in -o report.docx.")
    return form


PROTOCOLS = ProtocolChoice()

as_json = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
budget = click.option("--budget", type=float, metavar="USD", help="A hard cap on the debate's whole cost.")
deadline = click.option("--deadline", type=float, metavar="SECONDS", help="Reach a verdict within this running time.")
out = click.option(
    "--out",
    type=click.Path(file_okay=False, path_type=Path),
    metavar="DIR",
    help="Also write the JSON and a Markdown report into this folder.",
)
GATE_HELP = "Exit 10 if acting on the hypothesis needs approval, and 11 if it is blocked."
gate = click.option("--gate", is_flag=True, help=GATE_HELP)
FAIL_ON: dict[str, Any] = {
    "type": click.Choice(["critical", "high", "medium", "low"], case_sensitive=False),
    "help": "Exit 11 if a corroborated or confirmed finding is at least this severe. Exit 10 if such a finding is "
    "single or disputed, or if some material was read by fewer than two models.",
}
fail_on = click.option("--fail-on", **FAIL_ON)
export_format = click.option(
    "--format",
    "form",
    type=click.Choice(["markdown", "html", "docx", "json", "sarif", "github"]),
    help="sarif and github are for a review. Default: chosen by the file's extension.",
)
report_only = click.option(
    "--report-only", is_flag=True, help="Leave the transcript out of the file. The dissent and the sources stay."
)
output = click.option(
    "-o", "--output", type=click.Path(dir_okay=False, path_type=Path), metavar="FILE", help="Write to this file."
)
detach = click.option("--detach", is_flag=True, help="With a server: start the debate, print its id, and do not wait.")
yes = click.option("-y", "--yes", is_flag=True, help="Download embedded models without asking.")
debate_id = click.argument("debate_id", metavar="ID")
dry_run = click.option(
    "--dry-run", is_flag=True, help="Estimate the calls, tokens and price, without calling any model."
)
concurrency = click.option(
    "--concurrency",
    type=click.IntRange(1, 200),
    metavar="N",
    help="How many debates to run at once. Default: 4, or as many as embedded models allow.",
)
