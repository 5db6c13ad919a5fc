"""Reads a submission from a YAML or JSON file.

YAML's own guesses at types do harm here: `revision: 0123456` is octal, `model_name: no` is false,
and `min_p: 1e-3` is text. So a value is a number only where the API takes one.
"""

import json
import math
import re
from contextlib import suppress
from typing import Any

import click
import yaml

from arena.cli.errors import BadInput
from arena.cli.terminal import one_line
from ratings.formats.containers.encoding import decode

MAX_BYTES = 2**20
# Aliases let a small file stand for a huge one.
MAX_VALUES = 10_000

_NOT_TEXT = re.compile(
    r"generation_params\.[^.]+|head_weights\..+|members\.\d+\.weight|guard\.threshold"
    r"|formatter\.truncate_by_message|price\.[^.]+"
)
_FLAGS = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}


def read_recipe(path: str) -> dict[str, Any]:
    """`-` is standard input."""
    try:
        fields = _parse(_tidy(decode(_read(path))))
    except OSError as error:
        cause = error.strerror or "it cannot be read"
    except yaml.MarkedYAMLError as error:
        mark = error.problem_mark
        cause = f"line {mark.line + 1}: " if mark else ""
        cause += ", ".join(filter(None, (error.context, error.problem)))
    except yaml.YAMLError:
        cause = "it holds control characters, so it is not a YAML file"
    except RecursionError:
        cause = "it is nested too deeply"
    except ValueError as error:
        cause = str(error)
    else:
        return fields
    raise BadInput(one_line(f"{path}: {cause}."))


def _read(path: str) -> bytes:
    with click.open_file(path, "rb") as file:
        content = file.read(MAX_BYTES + 1)
    if len(content) > MAX_BYTES:
        raise ValueError("it is larger than 1 MB, which no submission is")
    return content


def _tidy(text: str) -> str:
    # Text copied from a web page may come with its code fence and with no-break spaces.
    text = re.sub(r"\A\s*```\w*|```\s*\Z", "", text)
    text = re.sub(r"(?m)^([ \xa0-]*\w+:)\xa0", r"\1 ", text)
    text = re.sub(r"(?m)^[ \xa0]+", lambda match: " " * len(match[0]), text)
    return text.removesuffix("\x1a")


def _parse(text: str) -> dict[str, Any]:
    # JSON may be indented with tabs, and spells an emoji as two escapes. YAML allows neither.
    with suppress(json.JSONDecodeError):
        pairs = json.loads(text, object_pairs_hook=_without_repeats)
        text = json.dumps(pairs, ensure_ascii=False, indent=1)
    nodes = yaml.compose_all(text, yaml.SafeLoader)
    documents = [node for node in nodes if not node.tag.endswith(":null")]
    if len(documents) > 1:
        raise ValueError(f"it holds {len(documents)} documents; give each submission its own file")
    if not documents or not isinstance(documents[0], yaml.MappingNode):
        raise ValueError("expected fields such as `model_repo: org/name`")
    return _Builder().value(documents[0], "")


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    fields: dict[str, Any] = {}
    for name, value in pairs:
        if name in fields:
            raise ValueError(f"{name} is given twice")
        fields[name] = value
    return fields


class _Builder:
    def __init__(self) -> None:
        self._values = 0

    def value(self, node: yaml.Node, path: str) -> Any:
        self._values += 1
        if self._values > MAX_VALUES:
            raise ValueError(f"it holds more than {MAX_VALUES} values")
        if isinstance(node, yaml.SequenceNode):
            return [self.value(part, f"{path}.{place}") for place, part in enumerate(node.value)]
        if isinstance(node, yaml.MappingNode):
            return self._mapping(node, path)
        assert isinstance(node, yaml.ScalarNode)
        if node.tag.endswith(":null"):
            return None
        # Nothing says what type these have, so quotes do.
        is_untyped = path.startswith("generation_params.extra_body.") and node.style is None
        if is_untyped or _NOT_TEXT.fullmatch(path):
            return _number_or_flag(node.value)
        _warn_of_quotes(node, path)
        return node.value

    def _mapping(self, node: yaml.MappingNode, path: str) -> dict[str, Any]:
        merged: dict[str, Any] = {}
        pairs = []
        for key, part in node.value:
            # An unquoted `{message}` is an object to YAML.
            if path.endswith("_template") or not isinstance(key, yaml.ScalarNode):
                raise ValueError(f"line {key.start_mark.line + 1}: put this value in quotes")
            if key.value == "<<" and isinstance(part, yaml.MappingNode):
                merged = self.value(part, path) | merged
            else:
                pairs.append((key.value, self.value(part, f"{path}.{key.value}".lstrip("."))))
        return merged | _without_repeats(pairs)


def _number_or_flag(text: str) -> Any:
    """Anything else stays text, for the API to name along with the other faults."""
    with suppress(ValueError):
        return int(text)
    with suppress(ValueError):
        if math.isfinite(number := float(text)):
            return number
    return _FLAGS.get(text.lower(), text)


def _warn_of_quotes(node: yaml.Node, path: str) -> None:
    if not isinstance(node, yaml.ScalarNode) or node.style == '"':
        return
    if node.style is None and re.fullmatch("[“„].*[”“]|‘.*’", node.value):
        raise ValueError(f'line {node.start_mark.line + 1}: use plain quotes ("), not curly ones')
    if "\\n" in node.value:
        warning = f"{path} holds a backslash and an n. For a line break, use double quotes."
        click.echo(one_line(warning), err=True)
