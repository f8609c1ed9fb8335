"""Says, before any call, what a model still needs on this machine."""

import os
import shutil
from importlib.util import find_spec
from typing import NamedTuple

from hemicycle.core.model_settings import ModelEntry
from hemicycle.core.model_spec import ModelSpec
from hemicycle.models.keys import Keys
from hemicycle.models.providers import providers


class Lack(NamedTuple):
    name: str
    """A variable, a program or an extra."""
    message: str


def lack_of(spec: ModelSpec, entry: ModelEntry, keys: Keys) -> Lack | None:
    provider, variable = providers().get(spec.provider), keys.variable_for(spec) or ""
    if provider is None:
        return None
    if keys.key_for(spec) is None and (spec.api_key_env or provider.needs_key):
        routed = not spec.api_key_env and keys.key("OPENROUTER_API_KEY")
        instead = " Or use OpenRouter's ids, which start with or- in `hemicycle models`." if routed else ""
        return Lack(variable, f"{spec.id} needs a key. Set {variable} in the environment, or in {keys.file}.{instead}")
    for name in entry.variables:
        if keys.key(name) is None:
            return Lack(name, f"{spec.id} needs {name}. Set it in the environment, or in {keys.file}.")
    if spec.provider == "command":
        return _lack_of_a_program(spec, entry, keys)
    for name in filter(None, (variable, *entry.variables)):
        if (key := keys.key(name)) and not (key.isascii() and key.isprintable()):
            return Lack(name, f"{spec.id}: the key in {name} holds a character that no key has. Copy it again.")
    if spec.provider == "bedrock" and not find_spec("boto3"):
        return Lack("hemicycle[bedrock]", f"{spec.id} needs the AWS SDK. Run: pip install 'hemicycle[bedrock]'")
    if spec.provider == "vertex" and not (keys.key_for(spec) or project_of(entry, keys)):
        message = f"{spec.id} needs a project. Set GOOGLE_CLOUD_PROJECT, or a key in {variable}."
        return Lack("GOOGLE_CLOUD_PROJECT", message)
    return None


def project_of(entry: ModelEntry, keys: Keys) -> str | None:
    return entry.project or keys.address("GOOGLE_CLOUD_PROJECT")


def program_of(entry: ModelEntry, keys: Keys) -> str | None:
    """A relative path starts from the home folder, never from the working folder, which may be anyone's."""
    name = os.path.expanduser(entry.command_line[0])
    folders = filter(os.path.isabs, entry.env.get("PATH", os.environ.get("PATH", "")).split(os.pathsep))
    found = shutil.which(str(keys.file.parent / name) if os.path.dirname(name) else name, path=os.pathsep.join(folders))
    return found if found and os.path.isabs(found) else None


def _lack_of_a_program(spec: ModelSpec, entry: ModelEntry, keys: Keys) -> Lack | None:
    if not entry.command_line:
        return Lack("command", f"{spec.id} has no `command` in the settings any more. Restore it.")
    if program_of(entry, keys):
        return None
    name = entry.command_line[0]
    remedy = (
        'No shell runs it, so give its words as a list, as in ["llm", "-m", "my-model"].'
        if " " in name
        else "Install it, or give its full path."
    )
    return Lack(name, f"{spec.id}: its command, {name}, was not found or cannot be run. {remedy}")
