"""The `hemicycle` command and its shell. Its modules import only Click until a command is named, so --help is quick."""

import os
import signal
import sys
from contextlib import suppress
from typing import NoReturn

import click

from hemicycle import __version__
from hemicycle.cli import streams
from hemicycle.cli.ask import ask
from hemicycle.cli.batch import batch
from hemicycle.cli.debate import debate
from hemicycle.cli.eval import calibrate, evaluate
from hemicycle.cli.lab import lab
from hemicycle.cli.review import review
from hemicycle.cli.serve import mcp, serve, worker
from hemicycle.cli.setup import doctor, health, init, models
from hemicycle.cli.streams import message_of, note
from hemicycle.cli.team import link, owner, spending, token, whoami
from hemicycle.core import processes
from hemicycle.core.errors import HemicycleError, InputError
from hemicycle.core.processes import collect_less_often, spare_everything


@click.command(short_help="Run commands at a prompt, with completion and history.")
@click.pass_context
def shell(context: click.Context) -> int:
    """Run any command without typing `hemicycle`. Tab completes, `help` explains, and Ctrl-D or `exit` leaves.

    A question needs no quotes. Piped input is run line by line, and the exit status is that of the last command that
    did not succeed.
    """
    from hemicycle.cli.prompt import Shell

    root = context.find_root()
    return Shell(root.command, root.obj).run()


@click.group(context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.version_option(__version__, prog_name="hemicycle")
def hemicycle() -> None:
    """Put a question to several language models, let them argue, and get a verdict that shows its dissent.

    \b
    Decide        hemicycle ask "Should we shard the database now, or later?"
    Review        hemicycle review -f contract.pdf
    Write         hemicycle ask "Plan our move to PostgreSQL." -p fuse
    Look up       hemicycle ask "Who may call a general meeting?" -p research
    Test a claim  hemicycle ask "The cache causes the outages." -p hypothesis
    Label         hemicycle batch tickets.csv "Is this about billing? {body}" --choices yes,no
    """


for command in (
    ask,
    review,
    batch,
    debate,
    evaluate,
    calibrate,
    lab,
    models,
    health,
    doctor,
    init,
    shell,
    link,
    spending,
    owner,
    token,
    whoami,
    mcp,
    serve,
    worker,
):
    hemicycle.add_command(command)


def run() -> NoReturn:
    collect_less_often()
    for name in ("SIGTERM", "SIGHUP"):
        number = getattr(signal, name, None)
        # Stopped by a supervisor or a closed terminal, a debate is put away as it is after Ctrl-C. `nohup` is obeyed.
        if number and signal.getsignal(number) == signal.SIG_DFL:
            signal.signal(number, _as_ctrl_c)
    code = main(sys.argv[1:])
    if code in (streams.INTERRUPTED, streams.BROKEN_PIPE) or not _flushed():
        # A normal exit would wait for threads that are importing or downloading, and would flush again.
        os._exit(code or streams.FAILED)
    spare_everything()
    sys.exit(code)


def main(arguments: list[str]) -> int:
    """Run a command and return its exit status. An expected error is one line on standard error."""
    try:
        # The shell runs its lines through this very function.
        with hemicycle.make_context("hemicycle", arguments, obj=main) as context:
            return int(hemicycle.invoke(context) or streams.DONE)
    except click.exceptions.Exit as done:
        return done.exit_code
    except click.exceptions.NoArgsIsHelpError as error:
        error.show()
        return streams.BAD_INPUT
    except click.UsageError as error:
        path = error.ctx.command_path if error.ctx else "hemicycle"
        return _fail(f"{_in_words(error, arguments)} See `{path} --help`.", streams.BAD_INPUT)
    except HemicycleError as error:
        return _fail(" ".join([message_of(error), *getattr(error, "__notes__", ())]), _status_of(error))
    except (KeyboardInterrupt, click.Abort):
        return streams.INTERRUPTED
    except BrokenPipeError:
        return streams.BROKEN_PIPE


def _in_words(error: click.UsageError, arguments: list[str]) -> str:
    message = error.format_message()
    if isinstance(error, click.NoSuchOption) and not error.option_name.startswith("--"):
        return f"{message} Put -- before a text that starts with a dash."
    if type(error) is click.BadParameter and error.param and error.param.type is click.FLOAT:
        return f"{message.partition(' is not')[0]} is not a plain number, such as 0.50 or 120."
    if message.startswith("No such command") and arguments[0] in debate.commands:
        return f"Did you mean `hemicycle debate {arguments[0]}`?"
    if message.startswith("No such command") and " " in arguments[0]:
        return 'To put a question, write: hemicycle ask "...".'
    return message


def _status_of(error: HemicycleError) -> int:
    return streams.BAD_INPUT if isinstance(error, InputError) else streams.FAILED


def _fail(message: str, code: int) -> int:
    note(f"Error: {message}")
    return code


def _as_ctrl_c(number: int, frame: object) -> None:
    if number == signal.SIGTERM:
        processes.asked.set()
    handler = signal.getsignal(signal.SIGINT)
    (handler if callable(handler) else signal.default_int_handler)(signal.SIGINT, None)


def _flushed() -> bool:
    with suppress(OSError):
        sys.stdout.flush()
        return True
    return False
