"""Lists the names that a user's program can depend on, by asking the public faces. Each list has a heading."""

import contextlib
import dataclasses
import inspect
import io
import json
import re
import sys
import typing
from importlib.metadata import entry_points
from unittest.mock import patch

from pydantic import BaseModel

from tests.release.recorded import FIXTURES


def released(kind):
    """In surface.txt, a paragraph is its headings and then the names that each of them has."""
    lists = {}
    for paragraph in (FIXTURES / "surface.txt").read_text(encoding="utf-8").split("\n\n"):
        lines = paragraph.splitlines()
        names = {name for line in lines if not line.startswith("# ") for name in line.split()}
        lists |= {line.removeprefix(f"# {kind} "): names for line in lines if line.startswith(f"# {kind} ")}
    assert lists, f"surface.txt has no heading that starts with {kind}"
    return lists


def assert_none_has_gone(kind, found):
    gone = {heading: names - set(found.get(heading, ())) for heading, names in released(kind).items()}
    lines = [f"{kind} {heading}: {' '.join(sorted(names))}" for heading, names in gone.items() if names]
    assert not lines, "\n".join(["These were released, and have gone:", *lines])


def schema_names(schema):
    """Each property's path, and each value that it lists, however the schema is arranged."""

    def walk(node, path, visited):
        if not isinstance(node, dict):
            return
        if (reference := node.get("$ref")) and reference not in visited:
            yield from walk(schema["$defs"][reference.rpartition("/")[2]], path, {*visited, reference})
        for value in [node["const"]] if "const" in node else node.get("enum", ()):
            yield f"{path}={value}"
        for name, child in node.get("properties", {}).items():
            yield (place := f"{path}.{name}".lstrip("."))
            yield from walk(child, place, visited)
        for child in [node.get("items"), *node.get("anyOf", ()), *node.get("oneOf", ()), *node.get("allOf", ())]:
            yield from walk(child, path, visited)

    return set(walk(schema, "", set()))


def json_names(value, path=""):
    if isinstance(value, list):
        return set().union(*(json_names(item, path) for item in value))
    places = {f"{path}.{name}".lstrip("."): item for name, item in value.items()} if isinstance(value, dict) else {}
    return set(places).union(*(json_names(item, place) for place, item in places.items()))


def attribute_names(annotation, path="", visited=()):
    """The attributes of the models in a type, nested ones too."""
    if not (inspect.isclass(annotation) and issubclass(annotation, BaseModel)):
        return set().union(*(attribute_names(each, path, visited) for each in typing.get_args(annotation)))
    fields = {} if annotation in visited else annotation.model_fields
    places = {f"{path}.{name}".lstrip("."): field.annotation for name, field in fields.items()}
    return set(places).union(*(attribute_names(kind, place, (*visited, annotation)) for place, kind in places.items()))


def call_names(name, function):
    """`f(1:b=2)` may be passed second, and `f(b=2)` only by name. `f(needs:a)` goes if one more becomes required.

    A parameter that gains a default keeps the names that it had without one.
    """
    parameters = [each for each in inspect.signature(function).parameters.values() if each.name != "self"]
    names = {f"async:{name}" if inspect.iscoroutinefunction(function) else f"def:{name}"}
    for position, each in enumerate(parameters):
        for default in {"", "" if each.default is each.empty else f"={each.default!r}".replace(" ", "")}:
            names.add(f"{name}({each.name}{default})")
        if each.kind is each.POSITIONAL_OR_KEYWORD:
            names.add(f"{name}({position}:{each.name})")
    required = [each.name for each in parameters if each.default is each.empty and each.kind is not each.VAR_KEYWORD]
    enough = ({*required, *(each.name for each in parameters[:count])} for count in range(len(parameters) + 1))
    return names | {f"{name}(needs:{','.join(sorted(given))})" for given in enough}


def member_names(kind):
    """How a class is made, and its fields, properties and methods."""
    is_protocol = typing.Protocol in kind.__bases__
    if issubclass(kind, BaseModel):
        fields = kind.model_fields
        required = sorted(name for name, field in fields.items() if field.is_required())
        names = {
            f"new({name}={fields[name].get_default(call_default_factory=True)!r})" for name in fields.keys() - required
        }
        names |= attribute_names(kind) | {f"new(needs:{','.join(required)})"}
    else:
        names = set() if is_protocol else call_names("new", kind)
    names |= {field.name for field in dataclasses.fields(kind)} if dataclasses.is_dataclass(kind) else set()
    for name in dir(kind):
        is_public = not name.startswith("_") or name in ("__enter__", "__aenter__")
        if is_public and not hasattr(BaseModel, name) and not hasattr(Exception, name):
            member = getattr(kind, name)
            names |= call_names(name, member) if inspect.isfunction(member) else {name}
    if is_protocol:  # Users write these, so a new member would break them.
        names.add(f"only:{','.join(sorted(name for name in dir(kind) if not name.startswith('_')))}")
    return names


def command(*arguments):
    """What the installed command prints. It runs in this process, since a start for each would take long."""
    (script,) = entry_points(group="console_scripts", name="tronplan")
    output = io.TextIOWrapper(io.BytesIO(), encoding="utf-8", write_through=True)
    with (
        patch.object(sys, "argv", ["tronplan", *arguments]),
        contextlib.redirect_stdout(output),
        contextlib.suppress(SystemExit),
    ):
        script.load()()
    return output.buffer.getvalue().decode()


def command_names(*words):
    """By command, its flags and the commands under it."""
    text = json.loads(command(*words, "--help", "--json"))["help"]
    flags = re.findall(r"(?<![\w-])--?[a-z][\w-]*", " ".join(re.findall(r"^  (-.*?)(?:  |$)", text, re.M)))
    children = re.findall(r"^  ([a-z-]+)(?:  |$)", text.partition("\nCommands:\n")[2].partition("\n\n")[0], re.M)
    found = {" ".join(["tronplan", *words]): {*flags, *children}}
    for child in children:
        found |= command_names(*words, child)
    return found
