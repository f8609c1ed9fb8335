"""What Tab offers in the shell, read from the Click commands themselves."""

import asyncio
import glob
import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cached_property

import click
from prompt_toolkit.completion import CompleteEvent, Completer, Completion
from prompt_toolkit.document import Document

from hemicycle.cli.opening import is_remote, with_chamber, with_client
from hemicycle.cli.words import last_word, split
from hemicycle.core.errors import HemicycleError
from hemicycle.core.text import one_line
from hemicycle.reports.roster import short_id
from hemicycle.reports.safe import inert_line

Offers = dict[str, str]
"""Words, each with a few words about it."""

_OWN = {"help": "Explain a command.", "exit": "Leave the shell."}
_MODEL_PARAMETERS = ("models", "judge", "names", "persona")
_DEBATE_PARAMETERS = ("debate_id", "debate_ids", "follow_up")
_LOOKUP_SECONDS = 3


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
