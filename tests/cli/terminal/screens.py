"""Consoles that write to memory, and what a terminal would make of their output."""

import io
import re

from rich.console import Console

from hemicycle.cli.terminal.verdict import print_transcript, print_verdict


def console(terminal=False, width=80, height=24):
    return Console(
        file=io.StringIO(), force_terminal=terminal, width=width, height=height, _environ={"TERM": "xterm-256color"}
    )


def printed(debate, terminal=False):
    screen = console(terminal)
    print_verdict(screen, debate)
    print_transcript(screen, debate)
    return screen.file.getvalue()


def visible(output):
    """The scrollback and the screen, after the erasures and cursor moves that a live region makes."""
    lines, row = [""], 0
    for part in re.split(r"(\x1b\[[0-9;?]*[A-Za-z]|\n|\r)", output):
        if part == "\n":
            row += 1
            lines += [""] * (row + 1 - len(lines))
        elif part == "\x1b[1A":
            row = max(0, row - 1)
        elif part == "\x1b[2K":
            lines[row] = ""
        elif not part.startswith(("\x1b[", "\r")):
            lines[row] += part
    return "\n".join(line.rstrip() for line in lines).rstrip()
