"""What the service does to save CPU time under load, and when it stops doing so."""

import asyncio
import sys
from itertools import count

import pytest

from upriver.publish.context import Ticks
from upriver.service import scheduled, switching


def test_a_saturated_tick_has_long_turns_until_it_meets_a_rival(monkeypatch):
    turns, usual = switching.Turns(), sys.getswitchinterval()
    monkeypatch.setattr(switching, "LONG_TURN", 1.0)

    def is_long(own_share, *, is_saturated=True):
        monkeypatch.setattr(switching.time, "thread_time", count(0, own_share).__next__)
        monkeypatch.setattr(switching.time, "process_time", count().__next__)
        with turns.for_tick(is_saturated=is_saturated):
            return sys.getswitchinterval() == 1

    assert not is_long(0.5, is_saturated=False)
    assert [is_long(0.5), is_long(0.05), is_long(0.5)] == [True, True, False]
    assert sys.getswitchinterval() == pytest.approx(usual, abs=2e-6)


@pytest.mark.anyio
async def test_memory_is_released_unless_ticks_are_using_it_again(monkeypatch):
    ticks, released = Ticks(1), []
    seconds = [(100, True), (101, True), (110, True), (110, True), (110, False)]
    passed = []

    async def sleep(_):
        if len(passed) == len(seconds):
            raise asyncio.CancelledError
        passed.append(seconds[len(passed)])
        if passed[-1][1]:
            ticks.notify()

    monkeypatch.setattr(scheduled, "resident_bytes", lambda: passed[-1][0] * 2**20)
    monkeypatch.setattr(scheduled, "release_freed", lambda: released.append(len(passed)))
    with monkeypatch.context() as patch, pytest.raises(asyncio.CancelledError):
        patch.setattr(asyncio, "sleep", sleep)
        await scheduled.release_memory(ticks)
    assert released == [1, 3, 5]
