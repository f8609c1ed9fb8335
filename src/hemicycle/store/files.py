"""Keeps what is in the home folder from other users, whatever the umask."""

import os
import re
import stat
import threading
from contextlib import suppress
from pathlib import Path

import platformdirs

_OTHERS = stat.S_IRWXG | stat.S_IRWXO
_WRITTEN_BY_US = re.compile(r"hemicycle\.(db.*|lock)|shell_history|locks|calibrations|lab|evals")
_WRITTEN_BY_THE_USER = re.compile(r"hemicycle\.toml(\.bak\d*)?|\.env")
_CACHE = "cache"
_IN_ANY_FOLDER = (".DS_Store", "lost+found")
# Closing a file drops the locks that SQLite holds on it anywhere in this process, so none may open it meanwhile.
_creating = threading.Lock()


def make_home(home: Path) -> None:
    _create_folder(home)
    shut_home(home)


def shut_home(home: Path) -> None:
    """It creates nothing. A folder that also holds other things keeps its permissions, and only our entries change."""
    with suppress(OSError):
        names = os.listdir(home)
        ours = [name for name in names if _WRITTEN_BY_US.fullmatch(name)]
        settings = [name for name in names if _WRITTEN_BY_THE_USER.fullmatch(name)]
        for name in (*ours, f"{_CACHE}/searches"):
            _shut(home / name)
        # Root may have written the settings for a service's user, and a link may lead to everyone's.
        if _is_mine(home) or os.geteuid() != 0:
            for name in settings:
                if not (home / name).is_symlink():
                    _shut(home / name)
        holds_only_ours = {*names} <= {*ours, *settings, _CACHE, *_IN_ANY_FOLDER}
        if home == platformdirs.user_data_path("hemicycle") or (holds_only_ours and not _has_other_uses(home)):
            _shut(home)


def _has_other_uses(folder: Path) -> bool:
    return bool(folder.stat().st_mode & stat.S_ISVTX) or folder.resolve() == Path(os.path.expanduser("~")).resolve()


def make_folder(folder: Path) -> None:
    _create_folder(folder)
    _shut(folder)


def make_file(path: Path) -> None:
    """Empty, unless it exists. It is never open to others, even for a moment."""
    with _creating, suppress(FileExistsError):
        os.close(os.open(os.path.realpath(path), os.O_CREAT | os.O_EXCL | os.O_WRONLY, 0o600))
    _shut(path)


def _create_folder(folder: Path) -> None:
    """`mkdir` would leave the parents that it makes, of which the home folder may be one, open to all."""
    if not folder.parent.exists() and folder.parent != folder:
        _create_folder(folder.parent)
    folder.mkdir(mode=0o700, exist_ok=True)


def _shut(path: Path) -> None:
    """A volume may be read-only, or have no permissions to set."""
    with suppress(OSError):
        if (mode := stat.S_IMODE(path.stat().st_mode)) & _OTHERS and _is_mine(path):
            path.chmod(mode & ~_OTHERS)


def _is_mine(path: Path) -> bool:
    return not hasattr(os, "geteuid") or path.stat().st_uid == os.geteuid()
