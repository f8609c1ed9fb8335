"""Writes docs/commands.md."""

from pathlib import Path

import click

from hemicycle.cli.main import hemicycle

PAGE = Path(__file__).parents[2] / "docs" / "commands.md"
HEAD = """# Commands

`scripts/reference` writes this page from `--help`. Results go to standard output, and progress to standard error.

| Exit status | Meaning |
|---|---|
| 0 | Done |
| 1 | Failed |
| 2 | Bad usage or input |
| 3 | The debate is waiting for your answer |
| 10, 11 | With `--gate`: acting on the hypothesis needs approval; it is blocked |
| 130 | Interrupted. The command that resumes is printed first. |

`hemicycle debate start` is the same command as `hemicycle ask`.
"""


def sections(command, context):
    if not isinstance(command, click.Group) or command.invoke_without_command:
        yield f"\n## {context.command_path}\n\n```text\n{command.get_help(context)}\n```\n"
    for name, inner in getattr(command, "commands", {}).items():
        if name != "start":
            yield from sections(inner, click.Context(inner, context, name))


def page():
    context = click.Context(hemicycle, info_name="hemicycle", terminal_width=110, **hemicycle.context_settings)
    return HEAD + "".join(sections(hemicycle, context))


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
