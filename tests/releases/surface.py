"""What users can rely on, as lines of text, found only through what users can see."""

import inspect
import re
import typing
from importlib import import_module

import httpx

_OPTION = re.compile(r"^  (-[\w-]+(?:, -[\w-]+| / -[\w-]+)*)(?: <([\w|]+\|\w+)>)?", re.M)
_LIST_OF_COMMANDS = re.compile(r"^(?!Arguments)[A-Z].*:\n((?:  [a-z ].*\n)+)", re.M)
# Plumbing that the manual never named.
_UNDOCUMENTED = {"via", "eruption"}


def commands(help_of, *words):
    """Each command, option and choice in the pages of `--help`."""
    text = help_of(*words)
    name = " ".join(("upriver", *words))
    yield name
    for spellings, choices in _OPTION.findall(text):
        for option in re.split(", | / ", spellings):
            yield f"{name} {option}"
            yield from (f"{name} {option} {choice}" for choice in choices.split("|") if choice)
    for command in re.findall(r"^  ([a-z-]+) ", "".join(_LIST_OF_COMMANDS.findall(text)), re.M):
        yield from commands(help_of, *words, command)


def parameters(name, function):
    """A parameter that may be given by position has a second line, with its place."""
    yield name
    found = inspect.signature(function).parameters.values()
    for place, each in enumerate(p for p in found if p.name not in {"self", *_UNDOCUMENTED}):
        if each.kind is each.VAR_POSITIONAL:
            yield f"{name}(*)"
        elif each.kind is each.VAR_KEYWORD:
            is_typed = typing.get_origin(each.annotation) is typing.Unpack
            keys = typing.get_args(each.annotation)[0].__annotations__ if is_typed else ()
            yield from (f"{name}({key}=)" for key in keys)
        else:
            yield f"{name}({each.name}=)"
            if each.kind is not each.KEYWORD_ONLY:
                yield f"{name}({each.name} at {place})"
            if each.default is not each.empty:
                yield f"{name}({each.name} is optional)"


_FUNCTIONS = {
    "upriver": "open init demo",
    "upriver.hazards": "convert_earthquake convert_flood convert_ash analyse summarise impact_files detect_hazard load_layer read_layer open_layer class_map Exposure Eruption Volcano",
}


def python_names(workspace):
    for module in ("upriver", "upriver.extending"):
        found = import_module(module)
        yield from (f"{module}.{name}" for name in found.__all__ if hasattr(found, name))
    for module, names in _FUNCTIONS.items():
        for name in names.split():
            if function := getattr(import_module(module), name, None):
                yield from parameters(f"{module}.{name}", function)
    for name in dir(type(workspace)):
        if not name.startswith("_") and callable(method := getattr(workspace, name)):
            yield from parameters(f"workspace.{name}", method)


class _Description:
    """An OpenAPI document, read without the names of its schemas, which are those of classes."""

    def __init__(self, document):
        self._schemas = document["components"]["schemas"]

    def variants(self, schema):
        if "$ref" in schema:
            yield from self.variants(self._schemas[schema["$ref"].rpartition("/")[2]])
        elif inner := [
            *schema.get("anyOf", ()),
            *schema.get("oneOf", ()),
            *schema.get("allOf", ()),
        ]:
            for each in inner:
                yield from self.variants(each)
        elif isinstance(schema.get("items"), dict):
            yield from self.variants(schema["items"])
        else:
            yield schema

    def fields(self, schema, depth=5):
        for variant in self.variants(schema) if depth else ():
            for name, inner in variant.get("properties", {}).items():
                yield name
                yield from (f"{name}.{field}" for field in self.fields(inner, depth - 1))

    def body(self, part):
        for content in part.get("content", {}).values():
            yield content.get("schema", {})


def _rules(description, schema):
    """The keys of all checks come together, as do those of all equations."""
    for rule in description.variants(schema):
        name = rule["properties"]["kind"]["const"]
        yield from (f"rule {name}: {key}" for key in description.fields(rule))


def api(url):
    """The routes with their parameters and fields, and each kind of rule with its keys."""
    document = httpx.get(f"{url}/api/v1/openapi.json", trust_env=False, timeout=60).json()
    description = _Description(document)
    for path, methods in document["paths"].items():
        for method, route in methods.items():
            name = f"{method.upper()} {re.sub('{[^}]*}', '{}', path)}"
            yield name
            given = route.get("parameters", ())
            yield from (f"{name} ?{each['name']}" for each in given if each["in"] == "query")
            for schema in description.body(route.get("requestBody", {})):
                if name == "POST /api/v1/rules":
                    yield from _rules(description, schema)
                elif name != "POST /api/v1/chart/preview":  # It takes the same rules.
                    yield from (f"{name} takes {field}" for field in description.fields(schema))
            for schema in description.body(route["responses"].get("200", {})):
                yield from (f"{name} gives {field}" for field in description.fields(schema))


def grouped(lines):
    """Lines that differ only in their last word, together."""
    groups = {}
    for line in sorted(set(lines)):
        last = (line.partition("(") if "(" in line else line.rpartition(" "))[2]
        groups.setdefault(line.removesuffix(last), []).append(last)
    return groups


def missing(groups, lines):
    return sorted({start + end for start, ends in groups.items() for end in ends}.difference(lines))
