"""Pages as notebooks that stand alone: the downloads, and what `make lab` and Binder open."""

import hashlib
import re
from collections.abc import Callable
from pathlib import Path

import nbformat
from nbformat import NotebookNode
from nbformat.v4 import new_code_cell, new_markdown_cell, new_output

from superstat.book.display import folded_answer
from tools.addresses import addresses
from tools.markdown import Writer
from tools.pages import Outputs, Page, all_pages, code_cells, visible_code
from tools.targets import Target, chapter_numbers

KERNEL = {"display_name": "Python 3", "language": "python", "name": "python3"}
INSTALL = """\
from importlib.metadata import distributions

# This page needs the package as it was at this commit. A copy that you installed from a folder is kept.
commit = "{0.commit}"
origins = [found.read_text("direct_url.json") or "" for found in distributions(name="superstat")]
if not any(commit in origin or "dir_info" in origin for origin in origins):
    if origins:  # pip would take another commit of the same version for this one
        %pip uninstall --quiet --yes superstat
    %pip install --quiet "superstat[notebooks] @ git+https://github.com/{0.repository}@{0.commit}\""""


def download(page: Page, outputs: Outputs) -> NotebookNode:
    """The page with its outputs and how to install the package, for a reader who has nothing else."""
    notebook = _plain(page, _on_the_site, outputs)
    credit = (
        "*This notebook is a page of the book* Learning with heavy-tailed data, *after Leonardo "
        "Defilippis's thesis* Learning Generalized Linear Models with Superstatistical Covariates.\n\n"
        "It needs Python 3.11 or later and the book's package, `superstat`"
    )
    if (known := addresses()).repository:
        how = [new_markdown_cell(f"{credit}, which the next cell installs if it is missing.")]
        how.append(new_code_cell(INSTALL.format(known)))
    else:
        command = 'run `pip install ".[notebooks]"` in a clone of the book\'s repository'
        how = [new_markdown_cell(f"{credit}. That is not on PyPI: to install it, {command}.")]
    notebook.cells[1:1] = how
    return _with_ids(notebook)


def write_notebooks(folder: Path) -> None:
    """Write every page into the folder, with no outputs. A notebook that the reader has edited is kept."""
    folder.mkdir(exist_ok=True)
    pages = [page for page in all_pages() if "{eval-rst}" not in page.source.read_text("utf-8")]

    def beside(target: Target) -> str:
        if Page(target.page) not in pages:
            return _on_the_site(target)
        is_heading = target.anchor and re.fullmatch(r"[A-Za-z -]+", target.text)
        return f"{target.page}.ipynb" + (f"#{target.text.replace(' ', '-')}" if is_heading else "")

    for page in pages:
        path, notebook = folder / f"{page.name}.ipynb", _with_ids(_plain(page, beside))
        notebook.metadata["as_written"] = _fingerprint(notebook)
        _refresh(path, notebook)


def _refresh(path: Path, notebook: NotebookNode) -> None:
    """Write the notebook, unless the file is up to date or may hold a reader's work."""
    advice = "To get the book's page beside it, rename it and run this command again."
    try:
        present = (
            nbformat.reads(path.read_text("utf-8"), 4) if path.exists() and path.stat().st_size else None
        )
    except (ValueError, nbformat.ValidationError):
        print(f"{path} cannot be read as a notebook, and is kept as it is. {advice}")
        return
    if present and any(cell.source for cell in present.cells):
        if present.metadata.get("as_written") == notebook.metadata.as_written:
            return
        if present.metadata.get("as_written") != _fingerprint(present):
            print(f"{path} has your changes, and is kept, although the book's page is newer. {advice}")
            return
    nbformat.write(notebook, path)


def write_handouts(folder: Path) -> None:
    """Write each page that has exercises as a download with no outputs and no solutions."""
    folder.mkdir(parents=True, exist_ok=True)
    for page in all_pages():
        notebook = download(page, [])
        kept = [cell for cell in notebook.cells if "solution" not in cell.metadata.get("tags", [])]
        if len(kept) < len(notebook.cells):
            notebook.cells = kept
            nbformat.write(notebook, folder / f"{page.name}.ipynb")


def _plain(page: Page, address: Callable[[Target], str], outputs: Outputs | None = None) -> NotebookNode:
    notebook, writer = page.notebook(), Writer(page.name, address)
    notebook.metadata = nbformat.from_dict({"kernelspec": KERNEL, "language_info": {"name": "python"}})
    known = addresses()
    for cell in notebook.cells:
        cell.source = known.link_the_pdf(cell.source)
        cell.source = writer.inline(cell.source) if cell.cell_type == "code" else writer.blocks(cell.source)
    for index, cell in enumerate(code_cells(notebook)):
        cell.outputs = nbformat.from_dict(outputs[index] if outputs else [])
        for output in cell.outputs:
            if "text/markdown" in output.get("data", {}):
                output.data["text/markdown"] = writer.blocks(output.data["text/markdown"])
            output.get("metadata", {}).pop("narrow", None)
        _fold(cell)
    notebook.cells = [cell for cell in notebook.cells if cell.source.strip()]  # some held only a label
    if number := chapter_numbers().get(page.name):
        notebook.cells[0].source = notebook.cells[0].source.replace("# ", f"# {number}. ", 1)
    if writer.cited:
        notebook.cells.append(new_markdown_cell(f"## References\n\n{writer.references()}"))
    return notebook


def _fold(cell: NotebookNode) -> None:
    """Collapse the code that does not teach, and keep an answer hidden even after Run All."""
    tags = cell.metadata.get("tags", [])
    cell.metadata = nbformat.from_dict({"tags": tags})
    folded = {"solution", "checks", "hide-input"} & {*tags} and "parameters" not in tags
    if folded or not visible_code(cell.source):
        cell.metadata["jupyter"] = {"source_hidden": True}
    if "solution" in tags:
        cell.source = f"%%solution\n# @title Solution\n{cell.source}"  # Colab folds a cell that has a title
        cell.metadata["cellView"] = "form"
        if cell.outputs:
            answer = [output.get("data") or {"text/plain": output.text} for output in cell.outputs]
            cell.outputs = [new_output("display_data", {"text/markdown": folded_answer(answer)})]


def _on_the_site(target: Target) -> str:
    site = addresses().site
    return site and f"{site}/book/{target.page}.html#{target.anchor}".rstrip("#")


def _with_ids(notebook: NotebookNode) -> NotebookNode:
    for index, cell in enumerate(notebook.cells):
        cell.id = f"cell-{index}"
    return notebook


def _fingerprint(notebook: NotebookNode) -> str:
    return hashlib.sha256(repr([cell.source for cell in notebook.cells]).encode()).hexdigest()[:16]
