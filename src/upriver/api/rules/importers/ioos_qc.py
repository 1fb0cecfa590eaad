"""ioos_qc configurations, in JSON or YAML, for one stream, several, or several contexts."""

import re
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import chain
from typing import Any

from upriver.api.rules.importers.entries import Context, Entry, RuleKeys, attempt
from upriver.correct.checks import TESTS
from upriver.model.documents import TOO_DEEP, check_tree, parse_json
from upriver.model.errors import InputError
from upriver.model.times import format_duration

MOST_TESTS = 10_000
LONGEST_YAML = 256 * 2**10  # It is parsed a hundred times more slowly than JSON.
_MODULES = {"qartod", "tests", "argo", "axds"}


def translate(text: str, context: Context) -> list[Entry] | None:
    try:
        config = parse_json(text) if text.lstrip().startswith("{") else _from_yaml(text)
    except RecursionError:
        raise InputError(TOO_DEEP) from None
    entries, searched_from = [], 0
    for window in _listed(config.get("contexts") or [config]) if isinstance(config, dict) else ():
        for stream, name, keys in _tests(window):
            searched_from = max(text.find(name, searched_from + 1), 0)
            line = text.count("\n", 0, searched_from) + 1
            rules = partial(_rules, context, window, stream, name, keys)
            entries.append(attempt(line, rules, "UTC"))  # ioos_qc takes every time as UTC
            if len(entries) > MOST_TESTS:
                raise InputError(f"the file has more than the limit of {MOST_TESTS:,} tests")
    return entries or None


def _from_yaml(text: str) -> Any:
    import yaml

    def members(node: yaml.Node) -> Iterable[yaml.Node]:
        if isinstance(node, yaml.MappingNode):
            return chain.from_iterable(node.value)
        return node.value if isinstance(node, yaml.SequenceNode) else ()

    if not re.search(rf"\b({'|'.join(_MODULES)})['\"]? *:", text):
        return None
    if len(text) > LONGEST_YAML:
        raise InputError("the YAML is longer than the limit of 256 KiB; convert it to JSON")
    try:
        check_tree(yaml.compose(text, yaml.SafeLoader), members)
        return yaml.safe_load(text)
    except (InputError, RecursionError):
        raise
    except Exception as error:  # A value that does not fit its tag raises all kinds.
        if "qartod" in text:
            raise InputError(f"the YAML cannot be read: {' '.join(str(error).split())}") from None
        return None


def _listed(value: Any) -> list[RuleKeys]:
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


def _tests(window: RuleKeys) -> Iterator[tuple[str | None, str, Any]]:
    streams = {None: window} if "qartod" in window else window.get("streams", window)
    for stream, modules in streams.items() if isinstance(streams, dict) else ():
        if not (isinstance(modules, dict) and modules.keys() & _MODULES):
            continue
        for tests in (tests for tests in modules.values() if isinstance(tests, dict)):
            for name, keys in tests.items():
                if name != "aggregate":
                    yield modules.get("column", stream), str(name), keys


def _rules(
    context: Context, window: RuleKeys, stream: str | None, name: str, keys: Any
) -> Iterator[RuleKeys]:
    label = name.removesuffix("_test")
    test = next((test for test in TESTS if label.split("_")[0] == test.split("_")[0]), None)
    if test is None or not isinstance(keys or {}, dict):
        raise InputError(f"there is no test like {name}")
    if window.get("region"):
        raise InputError("a test that is limited to a region cannot be imported")
    if (named := stream or context.channel) is None:
        raise InputError(
            "the configuration names no stream",
            code="no_channel",
            advice="give the channel with {channel}",
            setting="channel",
            choices=context.channels,
        )
    channel = context.resolve(str(named))
    period = window["window"] if isinstance(window.get("window"), dict) else {}
    body = {
        **(keys or {}),
        "kind": "check",
        "test": test,
        "name": None if label == test else label,
        "device": context.the_device(),
        "channel": channel,
        "from": period.get("starting"),
        "until": period.get("ending"),
    }
    if test in ("flat_line", "attenuated_signal") and (interval := context.interval_of(channel)):
        # ioos_qc uses the median of whatever it is given. Fixing it keeps flags reproducible.
        body["interval"] = format_duration(interval)
    if test == "location":
        for key, short in (("latitude", "lat"), ("longitude", "lon")):
            body[key] = context.resolve(short if short in context.channels else key)
    for season in _listed(body.get("config")):
        if isinstance(span := season.get("tspan"), list) and len(set(map(type, span))) == 1:
            season["tspan"] = sorted(span)  # as ioos_qc does
    yield body
