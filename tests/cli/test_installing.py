"""The package as users get it. Dependencies are borrowed from this environment, so nothing is downloaded."""

import json
import re
import shutil
import subprocess
import sys
import sysconfig
import tomllib
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
pytestmark = pytest.mark.install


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
def test_an_installed_copy_runs_a_debate_outside_the_checkout(bench, tmp_path, repository, source):
    offline = ["--no-deps", "--no-build-isolation", "--no-index", "--disable-pip-version-check"]
    environment = tmp_path / "environment"
    run(sys.executable, "-m", "venv", "--without-pip", environment)
    packages = Path(sysconfig.get_path("purelib", vars={"base": environment}))
    # A folder named in a .pth file is searched, but its own .pth files are not run, so the checkout stays out of reach.
    (packages / "dependencies.pth").write_text(sysconfig.get_path("purelib"))
    python, command = environment / "bin" / "python", environment / "bin" / "hemicycle"
    target = f"git+{repository.as_uri()}"
    if source == "wheel":
        run(sys.executable, "-m", "pip", "wheel", *offline, "--wheel-dir", tmp_path / "dist", repository)
        (target,) = (tmp_path / "dist").glob("*.whl")
    run(python, "-m", "pip", "install", *offline, "--ignore-installed", target)
    shutil.rmtree(repository)

    assert run(python, "-c", "import hemicycle; print(hemicycle.__file__)").startswith(str(packages))
    debate = json.loads(run(command, "ask", "Quelle est la capitale de la France ?", "--json"))
    assert (debate["status"], debate["verdict"]["answer"]) == ("completed", "Paris")
    assert "<svg" in run(command, "debate", "export", debate["id"], "--format", "html")
    assert "[defaults]" in run(command, "init", "--print")
    installed = {path.relative_to(packages) for path in (packages / "hemicycle").rglob("*.*") if path.suffix != ".pyc"}
    assert installed == {
        path.relative_to(ROOT / "src") for path in (ROOT / "src/hemicycle").rglob("*.*") if path.suffix != ".pyc"
    }


def test_the_lock_file_pins_every_dependency_and_names_no_registry():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())
    lock = (ROOT / "requirements.lock").read_text()
    wanted = {
        re.match(r"[\w-]+", line)[0]
        for line in project["project"]["dependencies"] + project["dependency-groups"]["dev"]
    }
    assert wanted <= set(re.findall(r"(?m)^([\w-]+)==", lock))
    assert "://" not in lock
