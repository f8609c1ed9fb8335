"""The optional parts of an installation: whether one is there, and how to add it."""

import importlib
import os
import subprocess
from importlib.util import find_spec
from typing import Literal

from hemicycle.core.errors import SettingsError

Extra = Literal["bedrock", "cluster", "ocr"]

_tried: set[Extra] = set()


def install_command(extra: Extra) -> str:
    return f"pip install 'hemicycle[{extra}]'"


def can_install(extra: Extra) -> bool:
    """Only under scripts/run, which names its installer: any other environment is the user's to manage."""
    return bool(os.environ.get("HEMICYCLE_INSTALLER")) and extra not in _tried


def install(extra: Extra) -> bool:
    """Whether it was installed. A process tries once."""
    if not can_install(extra):
        return False
    _tried.add(extra)
    command = [os.environ["HEMICYCLE_INSTALLER"], extra]
    status = subprocess.run(command, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL).returncode
    importlib.invalidate_caches()
    return status == 0


def provides(extra: Extra, module: str) -> bool:
    """Whether this module of the extra can be imported, after installing the extra if that is allowed."""
    return find_spec(module) is not None or (install(extra) and find_spec(module) is not None)


def require(extra: Extra, module: str, needed_by: str) -> None:
    if not provides(extra, module):
        raise SettingsError(f"{needed_by} needs the package {module}. Run: {install_command(extra)}")
