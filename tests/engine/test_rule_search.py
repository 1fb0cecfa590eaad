"""Reading a fleet's rules ahead changes no answer."""

from random import Random

import pytest
from helpers import at, store_of

from upriver.correct.kinds import parse_rule
from upriver.correct.mask import Mask
from upriver.engine.planning.rulebook import Rulebook
from upriver.model.descriptions import ChannelRule, DeviceRule
from upriver.model.rules import SeriesRule

DEVICES = [f"meter_{number}" for number in range(20)]
KINDS = [
    {"kind": "mask", "channel": "x"},
    {"kind": "offset", "channel": "y", "offset": 1},
    {"kind": "channel", "channel": "x", "unit": "m"},
]


def write_rules(store, count, random):
    for _ in range(3):
        with store.committing("rules add", "someone") as commit:
            for _ in range(count // 3):
                device = random.choice([*DEVICES[:12], *DEVICES[:1] * 8, "meter_1*", "other"])
                keys = random.choice(KINDS) | {"device": device, "from": at(random.randrange(5))}
                number = store.rules.write(commit, parse_rule(keys).body())
                if random.random() < 0.3:
                    other = parse_rule(keys | {"device": random.choice(DEVICES)}).body()
                    store.rules.write(commit, random.choice([other, None]), rule=number)
            described = {"kind": "device", "device": random.choice(DEVICES), "timezone": "UTC"}
            store.rules.write(commit, parse_rule(described).body())
            commit.summary = "rules"


def answers(rulebook):
    kinds = (SeriesRule, Mask, ChannelRule, DeviceRule)
    return [
        (
            rulebook.families(device),
            [rulebook.stored_of_kind(kind, device) for kind in kinds],
            sorted((rule.kind, rule.channel) for rule in rulebook.examples_for(device)),
        )
        for device in [*DEVICES, "other"]
    ]


@pytest.mark.parametrize("count", [120, 900], ids=["few each", "too many"])
def test_answers_are_the_same_at_every_commit(workspace, count):
    write_rules(store := store_of(workspace), count, Random(0))
    with store.reading():
        for as_of in (store.history.head() - 1, None):
            ahead = Rulebook(store, as_of)
            ahead.read_ahead(DEVICES)
            assert answers(ahead) == answers(Rulebook(store, as_of))


def test_no_device_needs_a_search_afterwards(workspace):
    write_rules(store := store_of(workspace), 120, Random(0))
    with store.reading():
        rulebook, searches = Rulebook(store), []
        rulebook.read_ahead(DEVICES)
        store.database.connection.exec_trace = lambda _, sql, __: searches.append(sql) or True
        assert sum(len(rulebook.families(name) + rulebook.renames(name)) for name in DEVICES)
        assert searches == []
