"""Sets nbval up for the book, and keeps the outputs of each page that passes, for Sphinx to show."""

import os
from collections import defaultdict
from unittest import mock

import nbformat
import pytest

from tools.environment import for_validation
from tools.pages import PICTURES, Page, as_reference, package_hashes

# These pages read the same sweeps, so one worker runs them in turn and the later ones find them in the cache.
SHARING_SWEEPS = ["experiments", "errata"]

keys = {}
passed = defaultdict(list)


def pytest_addoption(parser):
    parser.addoption("--accept", action="store_true", help="make the outputs the pages' new references")


def pytest_configure(config):
    config.option.nbval_current_env = True  # a kernel that the user installed may be another Python
    config.option.nbval_kernel_startup_timeout = 600
    package_hashes()  # now, in case the package is edited during the run


def is_cell(item):
    return item.path.suffix == ".ipynb"


def pytest_collectstart(collector):
    if hasattr(collector, "skip_compare"):
        collector.skip_compare += PICTURES
        if not collector.config.option.accept:
            keys[collector.path] = Page(collector.path.stem).key()


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    order = {name: place for place, name in enumerate(SHARING_SWEEPS)}
    items.sort(key=lambda item: order.get(item.path.stem, len(order)))
    for item in filter(is_cell, items):
        item.add_marker(pytest.mark.xdist_group("sweeps" if item.path.stem in order else item.path.stem))
        item.output_timeout = 120  # nbval's 5 s are too few for a busy machine


@pytest.hookimpl(wrapper=True)
def pytest_runtest_setup(item):
    if not is_cell(item) or item.parent.kernel:
        return (yield)
    with mock.patch.dict(os.environ, for_validation(), clear=True):
        result = yield  # starts the kernel
    # Cells may write files, and nbval starts them in this folder.
    kernel = item.parent.kernel
    scratch = "(_scratch := __import__('tempfile').TemporaryDirectory()).name"
    kernel.await_reply(kernel.execute_cell_input(f"__import__('os').chdir({scratch})"))
    hook = "get_ipython().display_pub.register_hook(__import__('tools.phone').phone.add_narrow)"
    kernel.await_reply(kernel.execute_cell_input(hook))
    return result


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item):
    if not is_cell(item):
        return (yield)
    page = Page(item.path.stem)
    try:
        yield
    except Exception as error:
        advice = f"\nIf you meant its outputs to change, run: make references PAGE={page.name}"
        differs = "Cell outputs differ" in str(error)
        refuse_warnings(item, differs)
        item.add_report_section("call", "page", f"This cell is in book/{page.name}.md.{advice * differs}")
        raise
    refuse_warnings(item, True)
    # nbval does not document `test_outputs`; tests/book/test_pipeline.py notices if a new version drops it.
    passed[item.path].append(item.test_outputs)
    if len(passed[item.path]) == len(item.parent.nb.cells):
        keep(page, item, passed.pop(item.path))


def refuse_warnings(item, is_the_cause):
    """Show what a cell wrote to standard error, which nbval only names, and never make it a reference."""
    if text := "".join(
        output["text"] for output in item.test_outputs or [] if output.get("name") == "stderr"
    ):
        item.add_report_section("call", "stderr", text)
        if is_the_cause:
            item.raise_cell_error(f"This cell of book/{item.path.stem}.md wrote to standard error")


def keep(page, item, outputs):
    options = item.config.option
    if options.accept:
        nbformat.write(as_reference(item.parent.nb, outputs), page.reference)
        page.record(page.key(), outputs)
    elif not options.nbval_lax and not options.nbval_sanitize_with:  # only a strict comparison counts
        page.record(keys[item.path], outputs)
