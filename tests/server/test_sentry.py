import asyncio

from hemicycle.core.errors import AuthenticationError
from hemicycle.server import host


async def test_replies_share_their_tokens_checks_and_one_that_leaves_ends_no_other(monkeypatch):
    monkeypatch.setattr(host, "_CHECK_SECONDS", 0)
    checks, left = [], asyncio.Event()

    async def authenticate(token):
        checks.append(token)
        await left.wait()
        if token == "revoked":
            raise AuthenticationError("Revoked.")
        await asyncio.Event().wait()

    watching, before = host.TokenWatch(authenticate), asyncio.all_tasks()
    leaving, *staying, good = [asyncio.create_task(watching.until_refused(token)) for token in ["revoked"] * 3 + ["ok"]]
    await asyncio.sleep(0)
    leaving.cancel()
    await asyncio.wait([leaving])
    left.set()
    assert [type(end) for end in await asyncio.gather(*staying, return_exceptions=True)] == [AuthenticationError] * 2
    assert (sorted(checks), good.done()) == (["ok", "revoked"], False)

    good.cancel()
    _, running = await asyncio.wait(asyncio.all_tasks() - before, timeout=30)
    assert not running
