"""`hemicycle shell`."""

import click


@click.command(short_help="Run commands at a prompt, with completion and history.")
@click.pass_context
def shell(context: click.Context) -> int:
    """Run any command without typing `hemicycle`. Tab completes, `help` explains, and Ctrl-D or `exit` leaves.

    A question needs no quotes. Piped input is run line by line, and the exit status is that of the last command that
    did not succeed.
    """
    from hemicycle.cli.main import main
    from hemicycle.cli.prompt import Shell

    return Shell(context.find_root().command, main).run()
