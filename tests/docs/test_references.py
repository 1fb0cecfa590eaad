"""The manual names every command, option, method, rule key and setting, and none that is gone."""

import re
import tomllib
from functools import cache
from typing import get_args

import pytest
import typer
from helpers import ROOT

from upriver.api.alerts.settings import AlertSettings
from upriver.api.backups.settings import BackupSettings
from upriver.api.problems.thresholds import Threshold
from upriver.cli.app import app
from upriver.clients.buckets import StorageSettings
from upriver.collect.transports import TRANSPORTS, collector_for
from upriver.correct.kinds import KINDS, Variants
from upriver.correct.step import Step
from upriver.decode.formats import FORMATS
from upriver.features.edi.description import Description
from upriver.features.marine.signalk.settings import SignalKSettings
from upriver.model.expressions import FUNCTIONS
from upriver.model.keys import Keys, keys_of
from upriver.publish.destinations import DESTINATIONS, publisher_for
from upriver.service.settings import ServeSettings
from upriver.workspace import Workspace

# Where a guide has the name of a reference page, the reference page counts.
PAGES = {path.name: path.read_text("utf_8") for path in sorted((ROOT / "docs").rglob("*.md"))}
PAGES["../README.md"] = (ROOT / "README.md").read_text("utf_8")
TABLES = {"serve": ServeSettings, "storage": StorageSettings, "signalk": SignalKSettings}
TABLES |= {"alert": AlertSettings, "threshold": Threshold, "backup": BackupSettings}
RULES = [
    variant
    for kind in KINDS.values()
    for variant in (kind.classes.values() if isinstance(kind, Variants) else [kind])
]
RULE_KEYS = {key for rule in RULES for key in keys_of(rule)}
OPTION = r"(?<![\w-])--?[a-zA-Z][a-z-]*"


def code(text):
    return re.findall(r"`([^`\n]+)`", re.sub(r"```.*?```", "", text, flags=re.S))


def rows(page, head):
    """The cells of the tables whose heading starts like this."""
    tables = re.findall(rf"^\| {head}.*\n\|[-| ]+\n((?:\|.*\n)+)", PAGES[page], re.M)
    return [line.split("|")[1:-1] for table in tables for line in table.splitlines()]


def first_column(page, head):
    return {span for row in rows(page, head) for span in code(row[0])}


def walk(command, *words):
    if not hasattr(command, "commands") or command.invoke_without_command or not words:
        yield " ".join(words), command
    for name in command.list_commands(None) if hasattr(command, "commands") else ():
        yield from walk(command.commands[name], *words, name)


COMMANDS = dict(walk(typer.main.get_command(app)))


def command_in(words):
    return max((name for name in COMMANDS if f"{words} ".startswith(f"{name} ")), key=len, default=None)  # fmt: skip


def options_of(name):
    """Each with its spellings."""
    return [
        {*p.opts, *p.secondary_opts} for p in COMMANDS[name].params if p.opts[0].startswith("-")
    ]


def test_the_table_of_commands():
    listed = {command_in(span) or span for span in first_column("commands.md", "Command")}
    assert listed == COMMANDS.keys() - {""}


@pytest.mark.parametrize("name", COMMANDS)
def test_each_option_is_on_a_page_that_has_its_command(name):
    pages = [text for text in PAGES.values() if re.search(rf"(`|upriver (-C \S+ )?){name}", text)]
    documented = set(re.findall(OPTION, "".join(pages)))
    assert [spellings for spellings in options_of(name) if not spellings & documented] == []


@pytest.mark.parametrize("page", PAGES)
def test_the_commands_and_options_on_a_page_exist(page):
    def known(*names):
        return {"--help"}.union(*(each for name in names for each in options_of(name)))

    as_options = {f"--{key.replace('_', '-')}" for key in RULE_KEYS}
    text = PAGES[page].replace("\\\n", " ")
    typed = re.findall(r"(?:^|`|\$ |&& )upriver (?:-C \S+ )?([a-z][^`\n#|&;]*)", text, re.M)
    for words in [*typed, *filter(command_in, code(text))]:
        name = command_in(words)
        assert name or words.strip() in {n.partition(" ")[0] for n in COMMANDS}, words
        allowed = known("", name or "") | (as_options if name == "rules add" else set())
        assert set(re.findall(OPTION, re.sub('".*?"', "", words))) <= allowed, words
    alone = {found[0] for span in code(text) if (found := re.match(r"--[a-z-]+", span))}
    assert alone - known(*COMMANDS) - as_options == set()


def test_the_tables_of_formats_and_methods():
    assert first_column("files.md", "Format") == FORMATS.keys()
    listed = {span.partition("(")[0] for span in first_column("python.md", "Method")}
    listed |= first_column("python.md", "Property")
    assert listed == {name for name in dir(Workspace) if not name.startswith("_")}


def test_the_tables_of_rules():
    common = first_column("rules.md", "Key ")
    assert common == set(keys_of(Step))
    documented = {"order": {"steps"}}  # It has a paragraph, and no row.
    for head in ("Kind", "`equation`", "`test`"):
        for first, keys, *_ in rows("rules.md", head):
            kind = code(first)[0] if code(first) else [*documented][-1]
            documented.setdefault(kind, set()).update(code(keys))
    actual = {}
    for name, kind in KINDS.items():
        variants = kind.classes if isinstance(kind, Variants) else {name: kind}
        actual[name] = set.intersection(*({*keys_of(each)} for each in variants.values())) - common
        for variant, each in variants.items() if isinstance(kind, Variants) else ():
            actual[variant] = set(keys_of(each)) - common - actual[name]
    assert documented == actual


def test_the_table_of_functions():
    table = rows("rules.md", "In an expression")
    named = {span for row in table for span in code("".join(row)) if span.isidentifier()}
    assert named - {"temp", "and", "or", "not", "pi"} == FUNCTIONS.keys()


def with_nested(kind):
    if isinstance(kind, type) and issubclass(kind, Keys):
        inner = (field.annotation for field in kind.model_fields.values())
        return {kind}.union(*map(with_nested, inner))
    return set().union(*map(with_nested, get_args(kind)))


def test_the_keys_of_tables_inside_rules():
    inner = {key for kind in RULES for each in with_nested(kind) for key in keys_of(each)}
    pages = PAGES["rules.md"] + PAGES["messages.md"]
    assert {key for key in inner if not re.search(rf"`{key}`|\b{key} =", pages)} == set()


@cache
def shown_on(page):
    """The kinds of table that the page has an example of."""
    kinds = []
    for block in map(tomllib.loads, re.findall(r"```toml\n(.*?)```", PAGES[page], re.S)):
        kinds += [collector_for(e["url"]).Settings for e in block.get("collect", {}).values()]
        kinds += [publisher_for(e["type"]).Settings for e in block.get("publish", {}).values()]
        kinds += [kind for name, kind in TABLES.items() if name in block]
        kinds += [Description] * ("creator" in block)
    return set().union(*map(with_nested, kinds))


def test_each_setting_is_on_a_page_with_an_example_of_its_table():
    """A key that several kinds inherit needs only the page of one of them."""
    kinds = [*TABLES.values(), Description]
    kinds += [collector_for(f"{scheme}://").Settings for scheme in TRANSPORTS]
    kinds += [publisher_for(name).Settings for name in DESTINATIONS]
    missing = set()
    for kind in set().union(*map(with_nested, kinds)):
        for field, key in zip(kind.model_fields, keys_of(kind), strict=True):
            owner = [c for c in kind.mro() if field in getattr(c, "model_fields", ())][-1]
            pages = [t for p, t in PAGES.items() if any(issubclass(k, owner) for k in shown_on(p))]
            if not re.search(rf"`{key}[` ]|^{key} =|{{ {key} =", "".join(pages), re.M):
                missing.add(f"{owner.__name__}.{key}")
    assert missing == set()


@pytest.mark.parametrize("page", sorted(PAGES.keys() - {"rules.md"}))
def test_the_keys_in_a_pages_tables_exist(page):
    known = {key for kind in shown_on(page) for key in keys_of(kind)}
    of_rules = RULE_KEYS if "[[rule]]" in PAGES[page] else set()
    assert first_column(page, "Key") - known - of_rules == set()
