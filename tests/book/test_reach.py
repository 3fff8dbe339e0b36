"""A page and a sweep depend on all of the package that they can run, and on no more."""

import subprocess
import sys

import pytest

from superstat.experiments._cache import REACHED
from tools.pages import ROOT
from tools.reach import reached_parts

PACKAGE = ROOT / "superstat"
# A folder that git has emptied can live on, with only Python's cache in it.
FILES = [path for path in PACKAGE.rglob("*") if path.is_file() and "__pycache__" not in path.parts]
EVERYTHING = {path.relative_to(PACKAGE).parts[0].removesuffix(".py") for path in FILES}
TRACE = """
import sys
from pathlib import Path
import superstat
package, ran = Path(superstat.__file__).parent, set()
sys.setprofile(lambda frame, *_: ran.add(frame.f_code.co_filename))
exec(sys.argv[1])
sys.setprofile(None)
print(*{Path(name).relative_to(package).parts[0] for name in ran if name.startswith(str(package))})
"""
SWEEP = """
import superstat as ss
ss.simulate(ss.tune(ss.Model(ss.InverseGamma(3), ss.Linear(0.1)), ss.Lasso, 2), d=10, trials=2)
"""


def test_a_sweep_is_filed_under_every_part_that_it_imports():
    assert set(REACHED) == reached_parts("from superstat.experiments import sweep")


def test_whatever_really_runs_was_counted_as_reached():
    done = subprocess.run([sys.executable, "-c", TRACE, SWEEP], cwd=ROOT, capture_output=True, text=True)
    ran = {name.removesuffix(".py") for name in done.stdout.split()}
    assert {"theory", "algorithms", "experiments"} <= ran <= reached_parts(SWEEP), done.stderr
    assert not {"cli", "plotting", "book"} & reached_parts(SWEEP)


@pytest.mark.parametrize(
    "code",
    ["from superstat import (\n    Ridge,\n    predict as p,\n)", "import superstat.theory", "ss.predict"],
)
def test_each_way_of_naming_a_part_is_seen(code):
    assert {"theory", "model"} <= reached_parts(code) < EVERYTHING


@pytest.mark.parametrize(
    "code",
    [
        "getattr(ss, name)",
        "import superstat",
        "import superstat as s",
        "from superstat import *",
        "!superstat -h",
    ],
)
def test_code_that_cannot_be_followed_reaches_everything(code):
    assert reached_parts(code) == EVERYTHING
