"""Writes that wait at the same moment share a transaction, and each must end as it would have alone."""

import asyncio
import threading
import uuid
from contextlib import asynccontextmanager

import pytest

from hemicycle import LimitError
from hemicycle.core.access import TokenRequest
from hemicycle.core.data import Data
from hemicycle.core.events import DebateEnd, WarningRaised
from hemicycle.floor.journal import Retry
from hemicycle.store.records import Batch, Epoch, FencedError, NotYetError, Spend, this_month
from hemicycle.store.tokens import TokenStore
from tests.store.test_store import store_of

pytestmark = pytest.mark.usefixtures("either_database")
RUN = Epoch(1)


@asynccontextmanager
async def two_debates(bench, cap=None):
    store, ids = store_of(bench), [str(uuid.uuid4()) for _ in range(2)]
    try:
        start = (await store.events((await bench.debate()).id))[0]
        await TokenStore(store.database).create(TokenRequest(client_name="ann", monthly_budget_usd=cap))
        for debate_id in ids:
            await store.create(start.model_copy(update={"debate_id": debate_id, "owner": "ann"}), Batch())
        yield store, *ids
    finally:
        await store.database.close()


async def together(store, *writes):
    """The type of each write's result. The writers are kept busy until all are queued."""
    go = threading.Event()
    busy = [store.database.write(lambda _: go.wait(), debate_id) for debate_id, *_ in writes]
    results = asyncio.gather(*(store.write(*write) for write in writes), return_exceptions=True)
    await asyncio.sleep(0)
    go.set()
    await asyncio.gather(*busy)
    return [result and type(result) for result in await results]


def warning(code):
    return Batch(events={code: WarningRaised(code=code, message=code)})


def reserving(key, usd):
    return Batch({key: Retry()}, spend=Spend(this_month(), usd, reserving=True))


async def told(store, debate_id):
    return [(event.seq, getattr(event, "code", event.type)) for event in await store.events(debate_id, 1)]


async def test_order_repeats_and_fences_hold_within_one_transaction(bench):
    async with two_debates(bench) as (store, one, other):
        end = Batch(events={"end": DebateEnd(debate_id=one, status="completed")})
        results = await together(
            store,
            (one, RUN, warning("x")),
            (one, RUN, warning("x")),
            (other, Epoch(2), warning("stale")),
            (other, RUN, warning("x")),
            (one, RUN, end),
            (one, RUN, warning("late")),
            (other, RUN, warning("y")),
        )
        assert results == [None, None, FencedError, None, None, FencedError, None]
        assert await told(store, one) == [(2, "x"), (3, "debate_end")]
        assert await told(store, other) == [(2, "x"), (3, "y")]
    assert bench.sql("SELECT id FROM debates WHERE owner = 'ann' AND archive_due IS NOT NULL") == [(one,)]


@pytest.mark.parametrize(
    ("cap", "results", "spent"), [(None, [None] * 5, 14), (5, [None, None, None, NotYetError, LimitError], 4)]
)
async def test_each_reservation_counts_once_and_sees_those_before_it(bench, cap, results, spent):
    async with two_debates(bench, cap) as (store, one, _):
        amounts = [("a", 2), ("a", 2), ("b", 2), ("c", 2), ("d", 8)]
        assert await together(store, *((one, RUN, reserving(*amount)) for amount in amounts)) == results
        assert (await store.standing(one)).reserved == spent
        assert set(await store.entries(one, "")) == ({"a", "b"} if cap else set("abcd"))
    assert bench.sql("SELECT usd FROM spending") == [(spent,)]


async def test_a_write_that_breaks_takes_no_other_with_it(bench):
    class Unwritable(Data):
        def model_dump_json(self):
            raise ValueError

    async with two_debates(bench) as (store, one, other):
        writes = [(one, RUN, reserving("a", 2)), (one, RUN, Batch({"b": Unwritable()})), (other, RUN, warning("x"))]
        assert await together(store, *writes) == [None, ValueError, None]
        assert (set(await store.entries(one, "")), await told(store, other)) == ({"a"}, [(2, "x")])
    assert bench.sql("SELECT usd FROM spending") == [(2,)]
