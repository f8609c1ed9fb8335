import os
import signal
import stat
from pathlib import Path

import pytest
from prompt_toolkit.completion import CompleteEvent
from prompt_toolkit.document import Document

from hemicycle.cli.main import hemicycle
from hemicycle.cli.prompt import CommandCompleter, split
from tests.client.terminal import on_terminal
from tests.loopback.exchange import Act
from tests.workbench import QUESTION


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("ask Qu'est-ce qu'un État ?", ["ask", "Qu'est-ce", "qu'un", "État", "?"]),
        ("ask 'Isn't it so?' -r 1", ["ask", "Isn't it so?", "-r", "1"]),
        ("ask the dogs' bowls in '69", ["ask", "the", "dogs'", "bowls", "in", "'69"]),
        ('ask "A \\"B\\", l\'eau" "open', ["ask", 'A "B", l\'eau', '"open']),
        ('--persona a="an old hand" ""', ["--persona", "a=an old hand", ""]),
        (r"-f C:\notes\a.txt -f my\ file #1", ["-f", r"C:\notes\a.txt", "-f", "my file", "#1"]),
    ],
)
def test_a_line_is_split_as_prose(line, words):
    assert split(line) == words


@pytest.mark.parametrize("remote", [False, True])
def test_tab_offers_commands_flags_choices_models_debates_and_paths(bench, request, remote):
    if remote:
        request.getfixturevalue("served")
    name = bench.run("ask", QUESTION, "--json").json["id"][:8]
    Path("my notes").mkdir()
    Path("my notes/a.txt").touch()

    def completed(line):
        found = CommandCompleter(hemicycle).get_completions(Document(line), CompleteEvent())
        return [line[: len(line) + offer.start_position] + offer.text for offer in found]

    for start, end in [
        ("deb", "ate"),
        ("help token re", "voke"),
        ("ask Qu'est-ce --dry", "-run"),
        ("ask -p cou", "ncil"),
        ("ask --mode=bl", "itz"),
        ("ask -m a,gpt-oss-12", "0b"),
        ("debate show -t ", name),
        (f"ask --follow-up {name[:2]}", name[2:]),
        ("ask -f my", "\\ notes/"),
        ("ask -f my\\ notes/", "a.txt"),
        ("debate import my", "\\ notes/"),
    ]:
        assert completed(start) == [start + end]
    assert completed(f"debate answer {name} ") == []


def test_piped_lines_are_all_run_despite_errors(bench):
    script = "# A comment\n\nnonsense\nshell\nhelp debate list\nask -\nhemicycle ask Qu'est-ce qu'un État ?\n"
    ran = bench.run("shell", stdin=f"{script}exit\nask Never asked\n".encode())
    assert (ran.status, ran.err.count("Error:"), "--cursor" in ran.out) == (2, 3, True)
    assert [each["question"] for each in bench.run("debate", "list", "--json").json["debates"]] == [
        "Qu'est-ce qu'un État ?"
    ]


def test_the_shell_completes_survives_ctrl_c_and_remembers(served, bench, server):
    server.script("a", Act(delay=60))
    with on_terminal(bench, "shell") as terminal:
        terminal.expect("hemicycle>")
        terminal.type("half a thought\x03nonsense\r")
        terminal.expect("No such command(?s:.*)hemicycle>")
        terminal.type("ask Isn't it Paris?\r")
        terminal.expect("Opening")
        terminal.process.send_signal(signal.SIGINT)
        name = terminal.expect(r"debate cancel (\w{8})(?s:.*)hemicycle>")[1]
        terminal.type("debate cancel \t")
        terminal.expect(name)
        terminal.type("\r")
        terminal.expect(f"Cancelled {name}(?s:.*)hemicycle>")
        terminal.type("\x04")
        assert terminal.process.wait(60) == 0
    assert stat.S_IMODE(os.stat(served.callers_home / "shell_history").st_mode) == 0o600

    with on_terminal(bench, "shell") as terminal:
        terminal.expect("hemicycle>")
        terminal.type("\x1b[A")
        terminal.expect(name)
        terminal.process.terminate()
        assert terminal.process.wait(60) == 130
