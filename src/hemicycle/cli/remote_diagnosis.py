"""What `doctor` checks when a server is named."""

from collections.abc import Sequence

from hemicycle.cli.streams import message_of
from hemicycle.client.client import Client
from hemicycle.core.errors import AuthenticationError, HemicycleError
from hemicycle.engine.doctor import Check, Diagnosis


async def diagnose_server(names: Sequence[str]) -> Diagnosis:
    """Each check needs the one before, so the first failure ends them."""
    checks: list[Check] = []
    step = "server"
    try:
        async with Client(token="") as anonymous:
            health = await anonymous.health()
            checks.append(Check(name=step, ok=health.ok, detail=f"{anonymous.url}; version {health.version}"))
        step = "token"
        async with Client() as client:
            caller = await client.whoami()
            checks.append(Check(name=step, ok=True, detail=f"{caller.client_name}: {', '.join(caller.permissions)}"))
            step = "models"
            checks += await _models(client, names)
            if caller.may("write"):
                step = "panel"
                checks.append(await _panel(client))
    except HemicycleError as error:
        checks.append(
            Check(name="token" if isinstance(error, AuthenticationError) else step, ok=False, detail=message_of(error))
        )
    return Diagnosis(ok=all(check.ok for check in checks), checks=checks)


async def _models(client: Client, names: Sequence[str]) -> list[Check]:
    served = {model.id: model for model in await client.models()}
    ready = sum(model.ready for model in served.values())
    checks = [Check(name="models", ok=bool(ready), detail=f"{ready} of {len(served)} are ready")]
    for name in names:
        model = served.get(name)
        detail = (
            "not on this server" if model is None else "ready" if model.ready else f"the server needs: {model.needs}"
        )
        checks.append(Check(name=name, ok=bool(model and model.ready), detail=detail))
    return checks


async def _panel(client: Client) -> Check:
    estimate = await client.estimate("Is this set up?")
    detail = f"{', '.join(seat.id for seat in estimate.participants)}; judge {estimate.judge}"
    if estimate.downloads:
        detail += ". Run `hemicycle models pull` on the server first."
    called = {model.id for model in estimate.recipients}
    failing = {model: cause for model, cause in (await client.health()).failing_models.items() if model in called}
    detail += "".join(f". The latest call to {model} failed: {cause}" for model, cause in failing.items())
    return Check(name="panel", ok=not (estimate.downloads or failing), detail=detail)
