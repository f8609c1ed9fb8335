"""The loop of `hemicycle shell`: reads a line, and runs it as the command line would."""

import io
import signal
import sys
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import click
from prompt_toolkit import PromptSession
from prompt_toolkit.history import FileHistory, History, InMemoryHistory
from prompt_toolkit.output import create_output

from hemicycle.cli import status
from hemicycle.cli.completion import CommandCompleter
from hemicycle.cli.streams import interactive, note
from hemicycle.cli.words import split
from hemicycle.client.address import configured_url, server_url
from hemicycle.core.settings import home_folder
from hemicycle.core.text import decode, storable
from hemicycle.store.owner_only import make_file, make_home

_LEAVING = (["exit"], ["quit"])
_NOT_HERE = ("shell", "mcp")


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
                        return status.DONE
                    self._execute(words)
                except KeyboardInterrupt:
                    continue
                except EOFError:
                    return status.DONE
        return status.INTERRUPTED

    def _read(self, session: PromptSession[str]) -> str:
        self._prompting = True
        try:
            return session.prompt("hemicycle> ", completer=CommandCompleter(self._root))
        finally:
            self._prompting = False

    def _run_script(self) -> int:
        script, outcome = sys.stdin, status.DONE
        # No command may take the lines that follow it for its own input.
        sys.stdin = io.TextIOWrapper(io.BytesIO())
        try:
            for line in script.buffer if script else ():
                if (words := split(decode(line))) in _LEAVING:
                    break
                outcome = self._execute(words) or outcome
                # Nobody is at a prompt, and the next line could start another paid debate.
                if outcome in (status.INTERRUPTED, status.BROKEN_PIPE):
                    break
        finally:
            sys.stdin = script
        return outcome

    def _execute(self, words: list[str]) -> int:
        # Messages name whole commands, which can then be pasted.
        words = words[1:] if words[:1] == ["hemicycle"] else words
        if not words or words[0].startswith("#"):
            return status.DONE
        if words[0] in ("help", "?"):
            return self._main([*words[1:], "--help"])
        if words[0] in _NOT_HERE:
            note(f"Error: `{words[0]}` needs the terminal to itself. Leave with `exit`, and run it there.")
            return status.BAD_INPUT
        try:
            return self._main(words)
        except Exception:
            # A fault in one command should cost neither the shell nor the means to report it.
            traceback.print_exc()
            return status.FAILED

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
