"""The public interface as a set of names, each with the words that a release has promised about it.

Names and words may be added, and none may go. `required` is the other way round: a caller is harmed when it appears.
"""

import inspect
import json
from enum import Enum
from pathlib import Path
from typing import get_args

import psycopg
import typer

from queueing import client
from queueing.api.app import create_app
from queueing.cli.exits import Code
from queueing.cli.main import app as commands

KEPT = Path(__file__).with_name("interface.txt")
REQUIRED = "required"
_PART = " > "
"""Between a route, schema, view, command or function and a part of it."""


def current(database_url):
    facts = [*of_openapi(create_app(None, "unused").openapi()), *of_views(database_url), *of_client()]
    facts += of_command("queueing", typer.main.get_command(commands))
    facts += [(f"exit {code.value}", []) for code in Code]
    return {name: set(filter(None, words)) for name, words in facts}


def kept():
    lines = KEPT.read_text().splitlines() if KEPT.exists() else []
    return {name: set(words.split()) for name, _, words in (line.partition(" = ") for line in lines)}


def keep(interface):
    lines = (f"{name} = {' '.join(sorted(words))}" if words else name for name, words in sorted(interface.items()))
    KEPT.write_text("".join(f"{line}\n" for line in lines))


def breaks(old, new):
    found = [f"{name} is gone" for name in old if name not in new]
    for name, words in new.items():
        before = old.get(name, set())
        if lost := before - words - _demands(before):
            found.append(f"{name} is no longer {' '.join(sorted(lost))} (it is {' '.join(sorted(words))})")
        if (demands := _demands(words - before)) and (name in old or name.rpartition(_PART)[0] in old):
            found.append(f"{name} has become {' '.join(sorted(demands))}")
    return sorted(found)


def _demands(words):
    return {word for word in words if word.partition(":")[0] == REQUIRED}


def of_openapi(document):
    schemas = document["components"]["schemas"]
    operations = {
        f"route {method.upper()} {path}": operation
        for path, methods in document["paths"].items()
        for method, operation in methods.items()
    }
    for route, operation in operations.items():
        body = operation.get("requestBody", {})
        yield route, [operation["operationId"], body.get("required") and f"{REQUIRED}:body"]
        for each in (each for each in operation.get("parameters", ()) if each["in"] != "path"):
            name = f"{route}{_PART}{each['in']} {each['name']}"
            yield from _value(name, each["schema"], each.get("required") and REQUIRED)
        for media, content in body.get("content", {}).items():
            yield from _value(f"{route}{_PART}takes {media}", content.get("schema", {}), sent=True)
        for status, response in operation["responses"].items():
            for media, content in response.get("content", {}).items() if status != "default" else ():
                yield from _value(f"{route}{_PART}{status} {media}", content.get("schema", {}), answered=True)
    sent = _reached([each.get("requestBody") for each in operations.values()], schemas)
    answered = _reached([each["responses"] for each in operations.values()], schemas)
    for name, schema in schemas.items():
        yield from _value(f"schema {name}", schema, sent=name in sent, answered=name in answered)


def _value(name, schema, *words, sent=False, answered=False):
    default = schema.get("default")
    shown = default is not None and not answered and f"default:{json.dumps(default, separators=(',', ':'))}"
    yield name, [_type(schema), *words, *(f"'{each}'" for each in _choices(schema)), shown]
    for field, inner in schema.get("properties", {}).items():
        promises = (sent and REQUIRED, answered and "always") if field in schema.get("required", ()) else ()
        yield from _value(f"{name}{_PART}{field}", inner, *promises, sent=sent, answered=answered)


def _alternatives(schema):
    return schema.get("anyOf") or schema.get("oneOf") or ()


def _type(schema):
    if "$ref" in schema:
        return schema["$ref"].rpartition("/")[2]
    if _alternatives(schema):
        return "|".join(sorted({_type(each) for each in _alternatives(schema)}))
    kind = schema.get("type", "any")
    if kind == "array":
        return f"[{_type(schema.get('items', {}))}]"
    if isinstance(values := schema.get("additionalProperties"), dict):
        return f"{{{_type(values)}}}"
    kind = "|".join(sorted(kind)) if isinstance(kind, list) else kind
    return f"{kind}({schema['format']})" if "format" in schema else kind


def _choices(schema):
    inner = [*_alternatives(schema), schema.get("items"), schema.get("additionalProperties")]
    own = [schema["const"]] if "const" in schema else schema.get("enum", [])
    return [*own, *(choice for each in inner if isinstance(each, dict) for choice in _choices(each))]


def _reached(start, schemas):
    found, texts = set(), [json.dumps(start)]
    while texts:
        text = texts.pop()
        new = {name for name in schemas.keys() - found if f'"#/components/schemas/{name}"' in text}
        found |= new
        texts += [json.dumps(schemas[name]) for name in new]
    return found


def of_views(database_url):
    with psycopg.connect(database_url) as connection:
        columns = connection.execute(
            """
            SELECT relname, attname, replace(format_type(atttypid, NULL), ' ', '_')
            FROM pg_class c JOIN pg_attribute ON attrelid = c.oid WHERE relnamespace = 'dashboard'::regnamespace
            """
        )
        return [(f"view {view}{_PART}{column}", [kind]) for view, column, kind in columns]


def of_command(name, command):
    yield f"command {name}", []
    arguments = [each for each in command.params if each.param_type_name == "argument"]
    for each in command.params:
        kind = each.type_descriptor.annotation
        kind = next(iter(get_args(kind)), kind)
        choices = list(kind) if issubclass(kind, Enum) else []
        label = f"argument {arguments.index(each) + 1}" if each in arguments else max(each.opts, key=len)
        words = [
            "choice" if choices else kind.__name__,
            *(other for other in (*each.opts, *each.secondary_opts) if other != label and other.startswith("-")),
            *(f"'{choice}'" for choice in choices),
            (each.multiple or each.nargs == -1) and "many",
            each.envvar and f"${each.envvar}",
            each.required and REQUIRED,
        ]
        yield f"command {name}{_PART}{label}", words
    for inner, subcommand in getattr(command, "commands", {}).items():
        yield from of_command(f"{name} {inner}", subcommand)


def of_client():
    for name in client.__all__:
        public = getattr(client, name)
        ours = [each for each in getattr(public, "__mro__", ()) if each.__module__.startswith("queueing.")]
        bases = [each.__name__ for each in ours[1:] if each.__name__ in client.__all__]
        members = {member for each in ours for member in (*vars(each), *inspect.get_annotations(each))}
        members = {member for member in members if not member.startswith("_")}
        methods = {member for member in members if inspect.isfunction(getattr(public, member, None))}
        yield f"client {name}", [*(f"is:{base}" for base in bases), *(f".{each}" for each in members - methods)]
        for method in methods | ({"__init__"} if name.endswith("Client") else set()):
            yield from _function(f"client {name}.{method}", getattr(public, method))


def _function(name, function):
    """Its parameters are words, to keep it short. One that may be passed by position has its place."""
    words = []
    for place, each in enumerate(list(inspect.signature(function).parameters.values())[1:], 1):
        where = f"@{place}" if each.kind in (each.POSITIONAL_ONLY, each.POSITIONAL_OR_KEYWORD) else ""
        words.append(each.name + where)
        if each.default is each.empty and each.kind not in (each.VAR_POSITIONAL, each.VAR_KEYWORD):
            words.append(f"{REQUIRED}:{each.name}")
    yield name, words
