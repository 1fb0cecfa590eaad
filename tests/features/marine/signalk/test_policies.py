"""When a client is sent what, on a clock that the test moves."""

import asyncio
import json
from fnmatch import fnmatchcase

import numpy as np
import pytest
from features.marine.signalk.support import BOAT
from hypothesis import given
from hypothesis import strategies as st

from upriver.engine.feed import Fresh
from upriver.features.marine.signalk.client import Client, DeltaBatch
from upriver.features.marine.signalk.state import LatestValue
from upriver.features.marine.signalk.subscriptions import fits, parse_subscriptions
from upriver.model.readings import Track
from upriver.model.rows import Rows

ARRIVALS = {0: [1, 2], 1: [3], 2: [4], 13: [5]}  # by second


class ManualLoop(asyncio.SelectorEventLoop):
    now = 0

    def time(self):
        return self.now


def fresh(values):
    rows = Rows.of(np.arange(len(values)), value=np.array(values, float))
    return Fresh(Track(BOAT, "a"), rows, None, [None] * len(values))


async def sent_to(subscriptions, meanwhile=None, **options):
    """By second. `meanwhile` arrives while the stored value, 0, is being read."""
    loop, sent = asyncio.get_running_loop(), {}

    async def read_latest(_):
        if meanwhile:
            client.offer(DeltaBatch([fresh(meanwhile)]))
        return [LatestValue(fresh([0]), {})] if meanwhile else []

    async def send(text):
        for update in json.loads(text)["updates"]:
            sent.setdefault(loop.now, []).extend(item["value"] for item in update["values"])

    client = Client(read_latest, **options)
    sending = asyncio.create_task(client.outbox.deliver(send))
    await client.change(parse_subscriptions({"subscribe": subscriptions}, BOAT), send_latest=True)
    for loop.now in range(16):
        if loop.now in ARRIVALS:
            client.offer(DeltaBatch([fresh(ARRIVALS[loop.now])]))
        for _ in range(4):
            await asyncio.sleep(0)
    sending.cancel()
    return sent


def run(work):
    with asyncio.Runner(loop_factory=ManualLoop) as runner:
        return runner.run(work)


@pytest.mark.parametrize(
    ("subscriptions", "expected"),
    [
        ([{"policy": "instant"}], ARRIVALS),
        ([{"policy": "instant", "minPeriod": 3000}], {0: [2], 3: [4], 13: [5]}),
        ([{}], ARRIVALS),
        ([{"period": 4000}], {0: [2], 4: [4], 13: [5]}),
        ([{"period": 4000, "minPeriod": 3000}], {0: [2], 3: [4], 13: [5]}),
        ([{"policy": "ideal", "period": 4000}], ARRIVALS | {6: [4], 10: [4]}),
        ([{"policy": "ideal", "period": 6000, "minPeriod": 3000}], {0: [2], 3: [4], 9: [4], 13: [5]}),
        ([{"policy": "fixed", "period": 5000}], {0: [2], 5: [4], 13: [5]}),
        ([{"policy": "instant"}, {"path": "a", "policy": "ideal", "period": 9000}], ARRIVALS | {11: [4]}),
    ],
)  # fmt: skip
def test_policies(subscriptions, expected):
    assert run(sent_to(subscriptions)) == expected


def test_a_value_is_repeated_only_until_it_is_forgotten():
    sent = run(sent_to([{"policy": "ideal", "period": 3000}], life_seconds=7))
    assert sent == ARRIVALS | {5: [4], 8: [4]}


def test_a_stored_value_never_follows_a_newer_one():
    assert run(sent_to([{"policy": "instant"}], meanwhile=[9]))[0] == [9, 1, 2]


@given(st.text("ab.*", max_size=6), st.text("ab.", max_size=6))
def test_wildcards_match_as_globs_do(pattern, text):
    assert fits(pattern, text) == fnmatchcase(text, pattern)
    assert fits(pattern, pattern.replace("*", text))
