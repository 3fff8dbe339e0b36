"""A page's files: its source, its committed reference outputs, and the outputs of its last pass."""

import ast
import hashlib
import json
import sys
from collections.abc import Iterable
from copy import deepcopy
from dataclasses import dataclass
from functools import cache
from importlib.metadata import distributions
from pathlib import Path
from typing import Any

import jupytext
import nbformat
from nbformat import NotebookNode

from tools.reach import reached_files

ROOT = Path(__file__).resolve().parent.parent
BUILD = ROOT / "_build"

# What nbval does not compare: figures, and the explorer's script, which holds the points of its curves.
PICTURES = ("image/png", "application/javascript")

Outputs = list[list[dict[str, Any]]]  # a list for each code cell


class BookError(SystemExit):
    """Something that the author must mend. It ends the program with its message, and with no traceback."""


@dataclass(frozen=True)
class Page:
    name: str

    @property
    def source(self) -> Path:
        return ROOT / "book" / f"{self.name}.md"

    @property
    def reference(self) -> Path:
        return ROOT / "tests" / "reference" / f"{self.name}.ipynb"

    def notebook(self) -> NotebookNode:
        return jupytext.read(self.source, fmt="md:myst")

    def code(self) -> NotebookNode:
        """The code cells alone, with the same bytes every time, and no outputs for nbval to compare."""
        notebook = nbformat.v4.new_notebook()
        for index, cell in enumerate(code_cells(self.notebook())):
            if "NBVAL_" in cell.source:
                raise BookError(f"book/{self.name}.md: no cell may escape validation by an NBVAL_ comment")
            copy = nbformat.v4.new_code_cell(cell.source, id=f"cell-{index}")
            if "raises-exception" in cell.metadata.get("tags", []):
                copy.metadata.tags = ["raises-exception"]
            notebook.cells.append(copy)
        return notebook

    def matches_reference(self) -> bool:
        """Whether the reference has this page's code, in a form that nbval compares in full."""
        if not self.reference.exists():
            return False
        stored, code = nbformat.read(self.reference, as_version=4), self.code()
        outputs = [cell.get("outputs", []) for cell in stored.cells]
        return len(outputs) == len(code.cells) and stored == as_reference(code, outputs)

    def check_reference(self) -> None:
        if not self.matches_reference():
            raise BookError(
                f"The code of book/{self.name}.md is not that of tests/reference/{self.name}.ipynb.\n"
                f"If you meant to change it, run: make references PAGE={self.name}"
            )

    def key(self) -> str:
        """What a pass depends on. The reference holds the page's code, so prose is free to change."""
        cells = json.loads(self.reference.read_bytes())["cells"]
        reached = reached_files("\n".join("".join(cell["source"]) for cell in cells))
        hashes = [package_hashes()[path] for path in reached]
        return digest([self.reference, ROOT / "tools/phone.py"], f"{environment_key()} {hashes}")

    def record(self, key: str, outputs: Outputs) -> None:
        (BUILD / "validated").mkdir(parents=True, exist_ok=True)
        (BUILD / "validated" / f"{self.name}.json").write_text(json.dumps({key: outputs}))

    def validated_outputs(self) -> Outputs | None:
        """The outputs of the last pass, unless anything that they depend on has changed since."""
        try:
            return json.loads((BUILD / "validated" / f"{self.name}.json").read_text()).get(self.key())
        except (OSError, ValueError):
            return None


def all_pages() -> list[Page]:
    return [Page(path.stem) for path in sorted((ROOT / "book").glob("[!.]*.md"))]


def executable_pages() -> list[Page]:
    return [page for page in all_pages() if "\n```{code-cell}" in page.source.read_text("utf-8")]


def code_cells(notebook: NotebookNode) -> list[NotebookNode]:
    return [cell for cell in notebook.cells if cell.cell_type == "code"]


def as_reference(code: NotebookNode, outputs: Outputs) -> NotebookNode:
    notebook = deepcopy(code)
    for count, (cell, its_outputs) in enumerate(zip(notebook.cells, outputs, strict=True), start=1):
        cell.execution_count = count  # nbval does not compare a cell that has none
        cell.outputs = [_comparable(output) for output in its_outputs]
    return notebook


def visible_code(source: str) -> str:
    """A cell's code without its say(...), show(...) and table(name, ...), which the reader sees as output."""
    try:
        statements = ast.parse(source).body
    except SyntaxError:  # IPython's own syntax, such as a shell command
        return source
    lines = source.split("\n")
    for node in reversed(statements):
        match node:
            case ast.Expr(
                ast.Call(ast.Name("say" | "show")) | ast.Call(ast.Name("table"), [ast.Name(), *_])
            ) if node.col_offset == 0:
                del lines[node.lineno - 1 : node.end_lineno]
    return "\n".join(lines).strip()


def files_in(*folders: str) -> list[Path]:
    paths = (path for folder in folders for path in sorted((ROOT / folder).rglob("*")) if path.is_file())
    return [path for path in paths if not {"__pycache__", ".ipynb_checkpoints"} & {*path.parts[-2:]}]


def digest(paths: Iterable[Path], salt: str = "") -> str:
    hashes = [(str(path.relative_to(ROOT)), hashlib.sha256(path.read_bytes()).hexdigest()) for path in paths]
    return hashlib.sha256(repr((salt, hashes)).encode()).hexdigest()[:16]


@cache
def environment_key() -> str:
    """The pinned versions, and those really installed, which differ in an environment of the user's own."""
    installed = sorted({f"{package.name}=={package.version}" for package in distributions()})
    return digest([ROOT / "requirements.txt"], repr((sys.version, installed)))


@cache
def package_hashes() -> dict[Path, str]:
    """Read once, so that a pass is filed under the source that ran, even if that is edited meanwhile."""
    return {path: digest([path]) for path in files_in("superstat")}


def _comparable(output: dict[str, Any]) -> NotebookNode:
    """An output without what nbval ignores: pictures, metadata and tracebacks."""
    output = dict(output)
    if "data" in output:
        output["data"] = {kind: data for kind, data in output["data"].items() if kind not in PICTURES}
        output["metadata"] = {}
    if "traceback" in output:
        output["traceback"] = []
    return nbformat.from_dict(output)
