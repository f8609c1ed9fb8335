"""No other user can read what is in the home folder."""

import os
import shutil
import stat
from pathlib import Path

import pytest

from hemicycle import Chamber
from hemicycle.cli import prompt
from hemicycle.core.source import Document
from hemicycle.engine.resources import Resources
from hemicycle.models.home import open_home
from hemicycle.store.calibrations import Calibrations
from hemicycle.tools.search import SearchCache
from tests.compatibility.test_stored_home import STORED
from tests.workbench import QUESTION


@pytest.fixture(autouse=True)
def lax_umask():
    before = os.umask(0)
    yield
    os.umask(before)


def mode(path):
    return stat.S_IMODE(path.stat().st_mode)


def open_to_others(home):
    return {str(path.relative_to(home)) for path in (home, *home.rglob("*")) if mode(path) & 0o077}


async def use_the_lab(home):
    engine = Resources(open_home(), folder=home / "lab")
    await engine.store.database.verify()
    await engine.close()


async def test_all_that_is_written_is_for_its_owner(bench):
    home = bench.home
    async with Chamber() as chamber:
        await chamber.wait((await chamber.create(QUESTION)).id)
        await use_the_lab(home)
        SearchCache(home / "cache/searches", 1).put("key", [Document(title="A", address="a", text="Text.")])
        Calibrations(home).save(Calibrations(STORED).get("capitals"))
        prompt._history().store_string("ask something")
        assert {"hemicycle.db-wal", "hemicycle.db-shm", "locks"} <= set(os.listdir(home))
        assert open_to_others(home) == set()


def test_init_writes_for_its_owner(bench, monkeypatch, tmp_path):
    monkeypatch.setenv("HEMICYCLE_HOME", str(tmp_path / "new/home"))
    assert [bench.run("init").status, bench.run("init", "--force").status] == [0, 0]
    assert open_to_others(tmp_path / "new") == set()


async def test_a_home_that_the_lab_makes_is_shut_too(bench):
    shutil.rmtree(bench.home)
    await use_the_lab(bench.home)
    assert open_to_others(bench.home) == set()


@pytest.mark.parametrize("shared", [False, True])
async def test_what_an_earlier_release_left_open_is_shut_and_other_things_are_left_alone(bench, shared):
    home = bench.home
    async with Chamber() as running:
        await running.wait((await running.create(QUESTION)).id)
        for name in ("lab", "evals", "calibrations", "cache/searches", *["photos"] * shared):
            (home / name).mkdir(parents=True)
        for name in (".env", "hemicycle.toml.bak", "shell_history", *["notes.txt"] * shared):
            (home / name).touch()
        for path in (home, *home.iterdir()):
            path.chmod(0o755 if path.is_dir() else 0o644)
        async with Chamber() as chamber:
            assert (await chamber.list()).total == 1
        assert open_to_others(home) == ({".", "cache", "photos", "notes.txt"} if shared else {"cache"})


async def test_a_volume_that_takes_no_chmod_still_gets_files_that_are_shut(bench, monkeypatch):
    def refuse(*given, **more):
        raise PermissionError(1, "Operation not permitted")

    bench.home.chmod(0o777)
    monkeypatch.setattr(Path, "chmod", refuse)
    assert (await bench.debate()).status == "completed"
    assert open_to_others(bench.home) == {".", "hemicycle.toml"}


async def test_settings_that_are_a_link_to_everyones_keep_their_permissions(bench, tmp_path):
    common = (bench.home / "hemicycle.toml").rename(tmp_path / "common.toml")
    common.chmod(0o644)
    (bench.home / "hemicycle.toml").symlink_to(common)
    await bench.debate()
    assert mode(common) == 0o644


@pytest.mark.parametrize(("permissions", "is_users_home"), [(0o1777, False), (0o755, True)])
async def test_a_folder_with_other_uses_keeps_its_permissions(bench, monkeypatch, permissions, is_users_home):
    if is_users_home:
        monkeypatch.setenv("HOME", str(bench.home))
    bench.home.chmod(permissions)
    await bench.debate()
    assert (mode(bench.home), open_to_others(bench.home)) == (permissions, {"."})


async def test_the_default_home_is_shut_whatever_it_holds(bench, monkeypatch):
    monkeypatch.setattr("platformdirs.user_data_path", lambda name: bench.home)
    (bench.home / "copy.db").touch()
    bench.home.chmod(0o755)
    await bench.debate()
    assert mode(bench.home) == 0o700
