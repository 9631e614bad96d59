"""Writes reference.md from the public API's signatures and docstrings.

python docs/reference.py
"""

import ast
import inspect
from collections.abc import Iterator
from dataclasses import fields
from importlib import import_module
from pathlib import Path
from textwrap import dedent
from typing import Any

from partwise import TrainOptions

PAGE = Path(__file__).with_suffix(".md")
INTRODUCTION = """# Python reference

`python docs/reference.py` builds this page from the docstrings. [The library](library.md) is the
guide, and [estimators](estimators.md) covers `partwise.classifiers`. `Floats`, `Ints` and `Pixels`
are NumPy arrays of floats, integers and uint8."""

# The names that each module offers. None stands for its `__all__`, or else all of its classes.
PUBLIC = {
    "partwise": "load_dataset train load_model on_gpu Model TrainOptions "
    "calibrate_plane load_calibration Board PlaneCalibration",
    "partwise.data": "Dataset Photo Label ObjectClass Visibility export_dataset",
    "partwise.data.demo": "demo_dataset",
    "partwise.results": None,
    "partwise.turned_box": None,
    "partwise.outputs": None,
    "partwise.report": "QualityReport",
    "partwise.evaluation.metrics": "evaluate Evaluation ClassResult PartScore PhotoResult "
    "CurvePoint Confusion",
    "partwise.video": "Video Frame in_order",
    "partwise.tracking": None,
    "partwise.errors": None,
}


def render() -> str:
    blocks = [INTRODUCTION]
    for path, names in PUBLIC.items():
        module = import_module(path)
        own = [
            name
            for name, value in vars(module).items()
            if inspect.isclass(value) and value.__module__ == path
        ]
        blocks += [f"## `{path}`", _prose(inspect.getdoc(module) or "")]
        for name in names.split() if names else getattr(module, "__all__", own):
            blocks += _entry(getattr(module, name))
    return "\n\n".join(blocks) + "\n"


def _entry(item: Any) -> Iterator[str]:
    lines = dedent(inspect.getsource(item)).splitlines()
    [node] = ast.parse("\n".join(lines)).body
    yield f"### `{node.name}`"
    yield from _describe(node, lines)
    if item is TrainOptions:
        rows = (
            f"| `{f.name}` | `{f.default!r}` | {f.metadata['description']} |" for f in fields(item)
        )
        yield "\n".join(["| field | default | meaning |", "|---|---|---|", *rows])
    for member in node.body if isinstance(node, ast.ClassDef) else ():
        if isinstance(member, ast.FunctionDef) and not member.name.startswith("_"):
            yield f"#### `{node.name}.{member.name}`"
            yield from _describe(member, lines)


def _describe(node: Any, lines: list[str]) -> Iterator[str]:
    """The declaration as it is written, with a class's fields and their comments; the docstring."""
    if not (docstring := ast.get_docstring(node)):
        raise ValueError(f"{node.name} is public, so it needs a docstring")
    first = min(each.lineno for each in (node, *node.decorator_list))
    shown = lines[first - 1 : node.body[0].lineno - 1]
    if isinstance(node, ast.ClassDef):
        shown = [line for line in shown if not line.startswith("@")]
        assignments = [each for each in node.body if isinstance(each, ast.Assign | ast.AnnAssign)]
        if assignments and node.name != TrainOptions.__name__:
            shown += filter(None, lines[node.body[0].end_lineno : assignments[-1].end_lineno])
    yield "```python\n" + dedent("\n".join(shown)).removesuffix(":") + "\n```"
    yield _prose(docstring)


def _prose(docstring: str) -> str:
    return "\n\n".join(
        f"```python\n{paragraph}\n```" if paragraph.startswith(">>>") else paragraph
        for paragraph in docstring.split("\n\n")
    )


if __name__ == "__main__":
    PAGE.write_text(render(), encoding="utf-8")
