"""What `doctor` checks."""

import asyncio
import os
import shutil
from collections.abc import Sequence

from hemicycle.core.data import Data
from hemicycle.core.errors import HemicycleError
from hemicycle.core.model_spec import ModelSpec
from hemicycle.core.request import Request
from hemicycle.core.settings import home_folder
from hemicycle.core.tools import CALCULATOR, DATETIME
from hemicycle.evidence.toolbox import Toolbox
from hemicycle.models import downloads
from hemicycle.models.embedded.weights import in_words
from hemicycle.models.gateway import Gateway
from hemicycle.models.home import Home, open_home, services_of
from hemicycle.models.providers import providers
from hemicycle.models.served import inspected
from hemicycle.planning.planner import make_plan
from hemicycle.planning.rehearsal import Rehearsal
from hemicycle.planning.sources import Privacy, Stock
from hemicycle.store.debates import Store
from hemicycle.store.listing import Selection


class Check(Data):
    name: str
    ok: bool
    detail: str


class Diagnosis(Data):
    ok: bool
    checks: list[Check]


async def diagnose(*, live: bool, names: Sequence[str] = ()) -> Diagnosis:
    """With `live`, calls the models in `names`; or else the default panel and the settings' own models."""
    try:
        home = open_home()
        own = [home.catalogue.spec(name) for name in home.catalogue.settings.models]
    except HemicycleError as error:
        return Diagnosis(ok=False, checks=[Check(name="settings", ok=False, detail=str(error)), await _store()])
    named = [home.catalogue.spec(name) for name in names]
    where = (
        str(home.settings_file)
        if home.settings_file.exists()
        else f"defaults; `hemicycle init` writes {home.settings_file}"
    )
    panel, seated = await _panel(home)
    checks = [
        Check(name="settings", ok=True, detail=where),
        await _store(),
        _keys(home),
        panel,
        *await _tools(home, live=live),
    ]
    # A command runs only when it is named.
    unasked = [model for model in own if not (live and model.provider == "command")]
    models = named or list({model.id: model for model in (*seated, *unasked)}.values())
    checks += [
        Check(name=model.id, ok=False, detail=lack.message)
        for model in models
        if not live and (lack := home.catalogue.lacks(model))
    ]
    if live:
        checks += await _calls(home, models)
    return Diagnosis(ok=all(check.ok for check in checks), checks=checks)


async def _store() -> Check:
    try:
        url = services_of(home_folder()).database_url
        store = Store(home_folder(), url)
        try:
            await store.database.verify()
            total = await store.count(Selection())
        finally:
            await store.database.close()
    except HemicycleError as error:
        return Check(name="store", ok=False, detail=str(error))
    free = "" if url else f"; {in_words(shutil.disk_usage(home_folder()).free)} free"
    return Check(name="store", ok=True, detail=f"{store.database.name}; debates: {total}{free}")


def _keys(home: Home) -> Check:
    found = [
        name for provider in providers().values() for name in provider.key_variables if home.catalogue.keys.key(name)
    ]
    return Check(name="keys", ok=True, detail=", ".join(found) or "no provider's key is set")


async def _panel(home: Home) -> tuple[Check, list[ModelSpec]]:
    stock = Stock(privacy=Privacy(private=home.catalogue.settings.defaults.private))
    try:
        plan = (await make_plan(Request(question="Is this set up?"), home.catalogue, None, stock)).plan
        absent = downloads.missing(plan.models)
    except HemicycleError as error:
        return Check(name="panel", ok=False, detail=str(error)), []
    detail = f"{', '.join(seat.id for seat in plan.seats)}; judge {plan.judges[0].id}"
    if absent:
        detail += f". {downloads.announcement(absent)}"
    return Check(name="panel", ok=True, detail=detail), plan.models


async def _tools(home: Home, *, live: bool) -> list[Check]:
    """With `live`, MCP servers are started. No search is made."""
    toolbox = Toolbox(home.catalogue.settings, home.folder, home.catalogue.keys.key)
    try:
        problems = (await toolbox.offer(toolbox.available())).problems if live else _commands_missing(home)
    finally:
        await toolbox.close()
    failed = [Check(name="tools", ok=False, detail=problem) for problem in problems]
    return failed or [Check(name="tools", ok=True, detail=", ".join(toolbox.available()))]


def _commands_missing(home: Home) -> list[str]:
    return [
        f"The command of the MCP server {name} is not found. Check `command` under [mcp.{name}] in the settings."
        for name, server in home.catalogue.settings.mcp.items()
        if server.command
        and not shutil.which(os.path.expanduser(server.command), path=server.env.get("PATH"))
        and not (home.folder / server.command).is_file()
    ]


async def _calls(home: Home, models: list[ModelSpec]) -> list[Check]:
    catalogue, gateway = home.catalogue, Gateway(home.catalogue)
    toolbox = Toolbox(catalogue.settings, home.folder, catalogue.keys.key)
    try:
        tools = tuple((await toolbox.offer([CALCULATOR, DATETIME])).tools)
        turns = [Rehearsal(gateway, model, catalogue.settings, tools) for model in await inspected(catalogue, models)]
        results = await asyncio.gather(*(turn.run() for turn in turns))
    finally:
        await toolbox.close()
        await gateway.close()
    return [Check(name=model.id, ok=ok, detail=detail) for model, (ok, detail) in zip(models, results, strict=True)]
