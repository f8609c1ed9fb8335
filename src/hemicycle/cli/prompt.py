"""The prompt of `hemicycle shell`: splits a line, completes it, and runs it as the command line would."""

import asyncio
import glob
import io
import os
import re
import signal
import sys
import traceback
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import cached_property

import click
from prompt_toolkit import PromptSession
from prompt_toolkit.completion import CompleteEvent, Completer, Completion
from prompt_toolkit.document import Document
from prompt_toolkit.history import FileHistory, History, InMemoryHistory
from prompt_toolkit.output import create_output

from hemicycle.cli import streams
from hemicycle.cli.opening import is_remote, with_chamber, with_client
from hemicycle.cli.streams import interactive, note
from hemicycle.client.address import configured_url, server_url
from hemicycle.core.blocks import short_id
from hemicycle.core.errors import HemicycleError
from hemicycle.core.settings import home_folder
from hemicycle.core.text import decode, inert_line, one_line, storable
from hemicycle.store.files import make_file, make_home

_WORD = re.compile(
    r"""
    (?P<head>[^\s"'=]*=)?
    (?: "(?P<double>(?:\\.|[^"\\])*)"(?P<tail>[^ \t]*)
      | '(?P<single>.*?)'(?=[ \t]|$) )
    | (?P<bare>(?:\\[ ]|[^ \t\r\n])+)
    """,
    re.VERBOSE | re.DOTALL,
)

Offers = dict[str, str]
"""Words, each with a few words about it."""

_OWN = {"help": "Explain a command.", "exit": "Leave the shell."}
_MODEL_PARAMETERS = ("models", "judge", "names", "persona")
_DEBATE_PARAMETERS = ("debate_id", "debate_ids", "follow_up")
_LOOKUP_SECONDS = 3

_LEAVING = (["exit"], ["quit"])
_NOT_HERE = ("shell", "mcp")


def split(line: str) -> list[str]:
    """A quote counts only at the start of a word or after `=`, and only if it is closed.

    A backslash keeps a space, or a double quote between double quotes. Elsewhere it is itself, as in a Windows path.
    """
    return [_text(word) for word in _WORD.finditer(line.strip())]


def last_word(line: str) -> str:
    """The word that ends where the line does, as it was typed."""
    words = list(_WORD.finditer(line))
    return words[-1][0] if words and words[-1].end() == len(line) else ""


def _text(word: re.Match[str]) -> str:
    if (bare := word["bare"]) is not None:
        return (os.path.expanduser(bare) if bare.startswith("~/") else bare).replace("\\ ", " ")
    quoted = word["single"] if word["double"] is None else word["double"].replace('\\"', '"') + word["tail"]
    return (word["head"] or "") + quoted


class CommandCompleter(Completer):
    """Made afresh for each line, so that it looks ids up once and yet knows the last debate."""

    def __init__(self, root: click.Command) -> None:
        self._root = root

    def get_completions(self, document: Document, complete_event: CompleteEvent) -> Iterator[Completion]:
        line = document.text_before_cursor
        typed = last_word(line)
        command, rest = self._descend(split(line.removesuffix(typed)))
        parameter, position = _expecting(command, rest)
        if parameter is None and typed.startswith("--") and "=" in typed:
            flag, _, typed = typed.partition("=")
            parameter = _option(command, flag)
        elif parameter is None and typed.startswith("-"):
            yield from _matching(_flags(command), typed)
            return
        elif parameter is None and isinstance(command, click.Group):
            offers = {name: inner.get_short_help_str(60) for name, inner in command.commands.items()}
            yield from _matching(offers | (_OWN if command is self._root else {}), typed)
            return
        if parameter := parameter or _argument(command, position):
            yield from self._values(parameter, typed)

    def _descend(self, words: list[str]) -> tuple[click.Command, list[str]]:
        command, rest = self._root, words[1:] if words[:1] in (["help"], ["hemicycle"]) else words
        while rest and isinstance(command, click.Group) and rest[0] in command.commands:
            command, rest = command.commands[rest[0]], rest[1:]
        return command, rest

    def _values(self, parameter: click.Parameter, typed: str) -> Iterable[Completion]:
        if isinstance(parameter.type, click.Choice):
            return _matching(dict.fromkeys(map(str, parameter.type.choices), ""), typed)
        if isinstance(parameter.type, click.Path) or (parameter.metavar or "").startswith(("PATH", "FILE")):
            return _paths(typed)
        if parameter.name in _MODEL_PARAMETERS:
            return _matching(self._models, typed.rpartition(",")[2])
        if parameter.name in _DEBATE_PARAMETERS:
            return _matching(self._debates, typed)
        if parameter.name == "permissions":
            return _matching(dict.fromkeys(("read", "write", "admin"), ""), typed.rpartition(",")[2])
        return ()

    @cached_property
    def _debates(self) -> Offers:
        with suppress(HemicycleError, TimeoutError):
            listed = with_chamber(lambda chamber: asyncio.wait_for(chamber.list(limit=100), _LOOKUP_SECONDS))
            return {short_id(each.id): f"{each.status}: {one_line(each.question, 50)}" for each in listed.debates}
        return {}

    @cached_property
    def _models(self) -> Offers:
        with suppress(HemicycleError, TimeoutError):
            if is_remote():
                served = with_client(lambda client: asyncio.wait_for(client.models(), _LOOKUP_SECONDS))
                return {model.id: model.display_name for model in served}
            from hemicycle.models.home import open_home

            return dict.fromkeys(open_home().catalogue.ids(), "")
        return {}


def _option(command: click.Command, flag: str) -> click.Option | None:
    """The option of that name, if it takes a value."""
    options = (each for each in command.params if isinstance(each, click.Option) and not each.is_flag)
    return next((option for option in options if flag in option.opts), None)


def _expecting(command: click.Command, words: list[str]) -> tuple[click.Parameter | None, int]:
    """The option whose value comes next, and how many arguments have been given."""
    waiting, position = None, 0
    for word in words:
        if waiting is None and not word.startswith("-"):
            position += 1
        waiting = None if waiting else _option(command, word)
    return waiting, position


def _argument(command: click.Command, position: int) -> click.Argument | None:
    arguments = [each for each in command.params if isinstance(each, click.Argument)]
    if position < len(arguments):
        return arguments[position]
    return arguments[-1] if arguments and arguments[-1].nargs == -1 else None


def _flags(command: click.Command) -> Offers:
    options = (each for each in command.params if isinstance(each, click.Option) and not each.hidden)
    offers = {flag: one_line(each.help or "", 60) for each in options for flag in (*each.opts, *each.secondary_opts)}
    return offers | {"--help": "Explain this command."}


def _matching(offers: Offers, typed: str) -> Iterator[Completion]:
    for word, about in offers.items():
        if word.startswith(typed):
            yield Completion(inert_line(word), -len(typed), display_meta=inert_line(about))


def _paths(typed: str) -> Iterator[Completion]:
    given = typed.lstrip("\"'").replace("\\ ", " ")
    folder = given.removesuffix(os.path.basename(given))
    for path in sorted(glob.glob(glob.escape(os.path.expanduser(given)) + "*")):
        name = os.path.basename(path) + "/" * os.path.isdir(path)
        yield Completion((folder + name).replace(" ", "\\ "), -len(typed), display=inert_line(name))


class Shell:
    def __init__(self, root: click.Command, main: Callable[[list[str]], int]) -> None:
        self._root, self._main = root, main
        self._terminated = False
        self._prompting = False

    def run(self) -> int:
        return self._converse() if interactive() else self._run_script()

    def _converse(self) -> int:
        where = f"the server at {server_url(None)}" if configured_url() else "this machine"
        note(f"Debates are held on {where}. Tab completes, `help` lists the commands, and Ctrl-D leaves.")
        session: PromptSession[str] = PromptSession(
            history=_history(), output=create_output(sys.stderr), complete_while_typing=False, complete_in_thread=True
        )
        with self._ending_on_termination():
            while not self._terminated:
                try:
                    if (words := split(self._read(session))) in _LEAVING:
                        return streams.DONE
                    self._execute(words)
                except KeyboardInterrupt:
                    continue
                except EOFError:
                    return streams.DONE
        return streams.INTERRUPTED

    def _read(self, session: PromptSession[str]) -> str:
        self._prompting = True
        try:
            return session.prompt("hemicycle> ", completer=CommandCompleter(self._root))
        finally:
            self._prompting = False

    def _run_script(self) -> int:
        script, outcome = sys.stdin, streams.DONE
        # No command may take the lines that follow it for its own input.
        sys.stdin = io.TextIOWrapper(io.BytesIO())
        try:
            for line in script.buffer if script else ():
                if (words := split(decode(line))) in _LEAVING:
                    break
                outcome = self._execute(words) or outcome
                # Nobody is at a prompt, and the next line could start another paid debate.
                if outcome in (streams.INTERRUPTED, streams.BROKEN_PIPE):
                    break
        finally:
            sys.stdin = script
        return outcome

    def _execute(self, words: list[str]) -> int:
        # Messages name whole commands, which can then be pasted.
        words = words[1:] if words[:1] == ["hemicycle"] else words
        if not words or words[0].startswith("#"):
            return streams.DONE
        if words[0] in ("help", "?"):
            return self._main([*words[1:], "--help"])
        if words[0] in _NOT_HERE:
            note(f"Error: `{words[0]}` cannot run inside this shell. Leave with `exit`, then run it.")
            return streams.BAD_INPUT
        try:
            return self._main(words)
        except Exception:
            # A fault in one command should cost neither the shell nor the means to report it.
            traceback.print_exc()
            return streams.FAILED

    @contextmanager
    def _ending_on_termination(self) -> Iterator[None]:
        """The command treats these signals as Ctrl-C, which a shell survives."""
        numbers = (getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name))
        before = {number: handler for number in numbers if callable(handler := signal.getsignal(number))}

        def end(number: int, frame: object) -> None:
            self._terminated = True
            if self._prompting:
                raise KeyboardInterrupt
            before[number](number, None)

        for number in before:
            signal.signal(number, end)
        try:
            yield
        finally:
            for number, handler in before.items():
                signal.signal(number, handler)


class _History(FileHistory):
    def store_string(self, string: str) -> None:
        try:
            super().store_string(storable(string))
        except OSError:
            # A full disk must not stop the command that would free it.
            return


def _history() -> History:
    """Questions can be confidential, so only their author may read the file."""
    path = home_folder() / "shell_history"
    try:
        make_home(path.parent)
        make_file(path)
        path.open("r+b").close()
    except OSError as error:
        note(f"The history is not kept, since {path} cannot be written ({error.strerror}).")
        return InMemoryHistory()
    return _History(path)
