"""The package as users get it. Dependencies are borrowed from this environment, so nothing is downloaded."""

import json
import os
import re
import shutil
import subprocess
import sys
import sysconfig
import tomllib
from importlib import metadata
from pathlib import Path

import pytest
from packaging.requirements import Requirement

from tests.protocols.review.panel import finding, seat
from tests.workbench import COMMAND

ROOT = Path(__file__).parents[2]
pytestmark = pytest.mark.install

IMPORT_ALL = """
import importlib, pkgutil, hemicycle
for module in pkgutil.walk_packages(hemicycle.__path__, "hemicycle."):
    if not module.name.endswith(("__main__", "migrations.env")):
        try:
            importlib.import_module(module.name)
        except ImportError:
            print(module.name)
"""
NEED_AN_EXTRA = [
    "hemicycle.engine.runners.temporal",
    "hemicycle.engine.runners.temporal_workflow",
    "hemicycle.store.redis",
]


def only_the_dependencies(folder):
    """Links to what `pip install` would bring, and to no extra or development tool that this environment also has."""
    declared = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    waiting, seen = [Requirement(line) for line in declared], set()
    folder.mkdir()
    while waiting:
        wanted = waiting.pop()
        if (key := (wanted.name, frozenset(wanted.extras))) in seen:
            continue
        seen.add(key)
        found = metadata.distribution(wanted.name)
        for needed in map(Requirement, found.requires or []):
            if not needed.marker or any(needed.marker.evaluate({"extra": extra}) for extra in ("", *wanted.extras)):
                waiting.append(needed)
        for top in {file.parts[0] for file in found.files} - {".."} - set(os.listdir(folder)):
            (folder / top).symlink_to(found.locate_file(top))
    return folder


def run(*command, **options):
    done = subprocess.run([str(word) for word in command], capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.fixture
def repository(tmp_path):
    """The working tree, committed elsewhere: what .gitignore hides is missing from it, as from a clone."""
    if not shutil.which("git"):
        pytest.skip("git is not installed")
    folder = tmp_path / "repository"
    shutil.copytree(ROOT / "src", folder / "src")
    for name in ("pyproject.toml", "README.md", "LICENSE", ".gitignore"):
        shutil.copy(ROOT / name, folder)
    identity = ["-c", "user.name=Test", "-c", "user.email=test@example.invalid", "-c", "commit.gpgsign=false"]
    for command in (["init"], ["add", "."], ["commit", "-m", "Snapshot"]):
        run("git", *identity, *command, cwd=folder)
    return folder


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_an_installed_copy_runs_a_debate_a_review_and_a_batch_outside_the_checkout(bench, tmp_path, repository, source):
    offline = ["--no-deps", "--no-build-isolation", "--no-index", "--disable-pip-version-check"]
    environment = tmp_path / "environment"
    run(sys.executable, "-m", "venv", "--without-pip", environment)
    packages = Path(sysconfig.get_path("purelib", vars={"base": environment}))
    (packages / "dependencies.pth").write_text(str(only_the_dependencies(tmp_path / "dependencies")))
    python, command = environment / "bin" / "python", environment / "bin" / "hemicycle"
    target = f"git+{repository.as_uri()}"
    if source == "wheel":
        run(sys.executable, "-m", "pip", "wheel", *offline, "--wheel-dir", tmp_path / "dist", repository)
        (target,) = (tmp_path / "dist").glob("*.whl")
    tools = os.environ | {"PYTHONPATH": sysconfig.get_path("purelib")}
    run(python, "-m", "pip", "install", *offline, "--ignore-installed", target, env=tools)
    shutil.rmtree(repository)

    assert run(python, "-c", "import hemicycle; print(hemicycle.__file__)").startswith(str(packages))
    assert run(python, "-c", IMPORT_ALL).split() == NEED_AN_EXTRA
    debate = json.loads(run(command, "ask", "Quelle est la capitale de la France ?", "--json"))
    assert (debate["status"], debate["verdict"]["answer"]) == ("completed", "Paris")
    assert "<svg" in run(command, "debate", "export", debate["id"], "--format", "html")
    (tmp_path / "in.csv").write_text("country\nFrance\n")
    run(command, "batch", tmp_path / "in.csv", "What is the capital of {country}?", "-o", tmp_path / "out.csv")
    assert (tmp_path / "out.csv").read_text("utf-8").splitlines()[1].startswith("France,Paris,")
    (tmp_path / "terms.txt").write_text(clause := "The supplier may raise its prices at any time.")
    for model in "ab":
        seat(bench.server, model, [finding("Prices have no cap", clause, source="terms.txt")])
    review = json.loads(run(command, "review", "-f", tmp_path / "terms.txt", "--json"))
    assert [found["title"] for found in review["verdict"]["findings"]] == ["Prices have no cap"]
    assert "[defaults]" in run(command, "init", "--print")
    installed = {path.relative_to(packages) for path in (packages / "hemicycle").rglob("*.*") if path.suffix != ".pyc"}
    assert installed == {
        path.relative_to(ROOT / "src") for path in (ROOT / "src/hemicycle").rglob("*.*") if path.suffix != ".pyc"
    }


def test_the_locks_pin_every_dependency_keep_the_extras_apart_and_name_no_registry():
    def names(requirements):
        return {re.match(r"[\w-]+", line)[0] for line in requirements}

    def pinned(path):
        lock = (ROOT / path).read_text()
        assert "://" not in lock
        return set(re.findall(r"(?m)^([\w-]+)==", lock))

    project = tomllib.loads((ROOT / "pyproject.toml").read_text())
    base = pinned("requirements.lock")
    assert names(project["project"]["dependencies"]) <= base
    assert not base & {"boto3", "temporalio", "onnxruntime", "pytest", "mypy", "playwright", "pandas"}
    for part, wanted in {
        **project["project"]["optional-dependencies"],
        "dev": project["dependency-groups"]["dev"],
    }.items():
        assert names(wanted) <= base | pinned(f"requirements/{part}.lock")


@pytest.mark.parametrize(
    ("extra", "module", "variables", "arguments"),
    [
        ("cluster", "redis", {"HEMICYCLE_REDIS_URL": "redis://127.0.0.1:1"}, ["ask", "Why?", "--dry-run"]),
        ("bedrock", "boto3", {"AWS_REGION": "eu-west-3"}, ["ask", "Why?", "-m", "a,bedrock:some-model", "--dry-run"]),
    ],
)
def test_a_missing_extra_names_its_install_command_and_scripts_run_adds_it(
    bench, tmp_path, extra, module, variables, arguments
):
    (site := tmp_path / "site").mkdir()
    (site / "sitecustomize.py").write_text(f"import sys\nsys.modules[{module!r}] = None\n")
    (installer := tmp_path / "install").write_text(f'#!/bin/sh\necho "$@" >>"{tmp_path}/asked"\nexit 1\n')
    installer.chmod(0o700)
    for more in ({}, {"HEMICYCLE_INSTALLER": str(installer)}):
        env = os.environ | {"PYTHONPATH": str(site)} | variables | more
        ran = subprocess.run([*COMMAND, *arguments], env=env, capture_output=True, text=True)
        assert ran.returncode == 2
        assert f"Run: pip install 'hemicycle[{extra}]'" in ran.stderr
    assert (tmp_path / "asked").read_text() == f"{extra}\n"
