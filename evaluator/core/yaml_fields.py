"""Reads a YAML file of settings, as people write them. No message quotes a value, since one could be a key."""

import difflib
import re
from collections.abc import Collection
from typing import Any, NamedTuple

import yaml

from evaluator.core.names import quoted

_NULL = "tag:yaml.org,2002:null"


class Fields(NamedTuple):
    """Every value stays text, since YAML would take a model called 1.10 for a number, or `no` for false."""

    values: dict[str, Any]
    lines: dict[tuple[str | int, ...], int]  # by the path to a field, or to an item of one

    def line(self, *path: str | int) -> int | None:
        """The line of that value, or else of the nearest one that holds it."""
        return next((self.lines[path[:end]] for end in range(len(path), 0, -1) if path[:end] in self.lines), None)


def read_fields(
    text: str, known: Collection[str], example: str, *, lists: Collection[str] = (), mappings: Collection[str] = ()
) -> Fields:
    """Raises a ValueError that names the line. `example` completes the message for a text that has no fields.

    Only the fields in `lists` may hold a list, and those in `mappings` a mapping. One in both may map to lists.
    It goes no deeper, so aliases cannot multiply without bound. A field that is not `known` is None.
    """
    try:
        root = yaml.compose(text, yaml.SafeLoader)
    except (yaml.YAMLError, RecursionError) as error:
        raise ValueError(_describe_invalid(error, text)) from None
    if not isinstance(root, yaml.MappingNode):
        raise ValueError(f"it must have one field to a line, as in {example}.")
    lines: dict[tuple[str | int, ...], int] = {}

    def read(node: yaml.Node, *path: str | int) -> Any:
        line = lines.setdefault(path, node.start_mark.line + 1)
        if isinstance(node, yaml.ScalarNode):
            return None if node.tag == _NULL else node.value
        if isinstance(node, yaml.MappingNode) and len(path) == 1 and path[0] in mappings:
            return read_mapping(node, *path)
        if isinstance(node, yaml.SequenceNode) and path[0] in lists and isinstance(path[-1], str):
            return [read(item, *path, at) for at, item in enumerate(node.value)]
        takes = "plain values" if path[0] in lists else "one value"
        raise ValueError(f"line {line}: {quoted(str(path[0]))} takes {takes}. Put a text with brackets in quotes.")

    def read_mapping(node: yaml.MappingNode, *path: str | int) -> dict[str, Any]:
        values: dict[str, Any] = {}
        for key, value in node.value:
            line = key.start_mark.line + 1
            if not isinstance(key, yaml.ScalarNode):
                raise ValueError(f"line {line} does not start with the name of a field.")
            if key.value in values:
                raise ValueError(f"line {line} repeats {quoted(key.value)}. Keep one of them.")
            lines[*path, key.value] = line
            values[key.value] = read(value, *path, key.value) if path or key.value in known else None
        return values

    return Fields(read_mapping(root), lines)


def suggest_field(field: str, known: Collection[str]) -> str:
    near = difflib.get_close_matches(field.lower(), known, n=1)
    return f"Did you mean {near[0]}?" if near else f"The fields are {', '.join(known)}."


def _describe_invalid(error: Exception, text: str) -> str:
    """The library's own message quotes the line."""
    problem, context = getattr(error, "problem_mark", None), getattr(error, "context_mark", None)
    if star := next((mark for mark in (context, problem) if mark and text[mark.index : mark.index + 1] == "*"), None):
        return f'line {star.line + 1} has a value that starts with *. Put it in quotes, as in "*-audio".'
    if context and text[context.index : context.index + 1] in tuple("[{\"'"):
        return f"line {context.line + 1} is not valid YAML. Close each bracket and quote, with commas between items."
    if context and getattr(error, "context", "") == "while scanning a simple key":  # noticed only on the next line
        problem = context
    if space := re.search("(?m)(^ *|[:-])\N{NO-BREAK SPACE}", text):
        line = text.count("\n", 0, space.end()) + 1
        return f"line {line} has a no-break space, as text from a web page may. Type a plain one."
    return (
        f"{f'line {problem.line + 1}' if problem else 'it'} is not valid YAML. Write `field: value`, and indent with "
        "spaces, not tabs. Write a text that has colons or braces on indented lines, after a |."
    )
