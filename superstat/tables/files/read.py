"""Read a table from text, xlsx, Parquet or .npy. The content decides the format, not the name."""

import bz2
import gzip
import io
import lzma
import re
import tarfile
import warnings
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from charset_normalizer import from_bytes

from superstat._base import integer
from superstat.tables.files._cells import MISSING, listing, numbered, quote
from superstat.tables.files._layout import Layout, find, find_layout, find_separator, numeric_columns, split
from superstat.tables.files._table import Flags, Reading, Table

MAX_BYTES = 2 * 10**9
MAX_CELLS = 10**8
HEAD = 300  # the rows from which the layout is judged
ENCODINGS = ["utf_8", "cp1252", "latin_1", "utf_16", "utf_16_le", "utf_16_be", "utf_32"]
COMPRESSED: dict[str, Any] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
OPEN_QUOTE = "cannot cut the file into cells; is a quotation mark left open?"
LIBSVM = rb"(#.*\n)*([-+]?\d+(\.\d+)?(,\d+)*|\d+:\S+)[ \t]+\w+:[-+.\deE]+([ \t]+\w+:\S|\s*[#\n])"
FOREIGN = {  # how each format that we do not read starts
    LIBSVM: "LIBSVM text: load it with sklearn.datasets.load_svmlight_file",
    rb"(%.*\n|\s)*+(?i:@relation)": "ARFF: load it with scipy.io.arff.loadarff",
    rb"\x28\xb5\x2f\xfd": "compressed with Zstandard: unpack it with unzstd",
    rb'\s*(\[\s*([\[{]|[-\d.]+,)|\{\s*")': "JSON: load it with pandas.read_json",
    rb"\s*<([?!]|html|table)": "XML or HTML: load it with pandas.read_xml or read_html",
    rb"%%MatrixMarket|MATLAB \d": "in Matrix Market's or MATLAB's format: load it with scipy.io",
    rb"\x89HDF|ARROW1|\$FL2": "HDF5, Feather or SPSS: load it with pandas.read_hdf, _feather or _spss",
    rb"\xd0\xcf\x11\xe0": "an old .xls workbook, or has a password: open it in a spreadsheet",
    rb"%PDF|\x89PNG|\xff\xd8\xff": "a PDF or a picture: copy the table into a spreadsheet",
    rb"(?s)\x1f\x8b|BZh\d1AY|\xfd7zXZ|.{257}ustar": "packed, but not named .gz, .bz2, .xz or .tar: unpack it",
}


def read_table(path: str | Path, flags: Flags = Flags()) -> Table:
    """Return a file's covariates, labels and groups, with the guesses on which that reading rests."""
    content = _unpack(Path(path))
    start = content[: 2**16].split(b"\n", integer("skip_rows", flags.skip_rows, 0))[-1]
    for pattern, kind in FOREIGN.items():
        if re.match(pattern, start.removeprefix(b"\xef\xbb\xbf")):
            raise ValueError(f"the file is {kind}, and save it as CSV")
    readers = {b"PK\x03\x04": _read_xlsx, b"PAR1": _read_columns, b"\x93NUM": _read_columns}
    frame, layout = readers.get(content[:4], _read_text)(content, flags)
    del content  # it is as large as the table
    _check_size(len(frame) * len(layout.names), MAX_CELLS, "cells")
    frame.index = pd.RangeIndex(len(frame), name=frame.index.name or "row") + layout.start + 1
    return Reading(frame, layout, flags).table()


@contextmanager
def _library(fault: str) -> Iterator[None]:
    """Wrap a library's call: whatever it raises is then about the file."""
    try:
        with warnings.catch_warnings(action="ignore"):  # of styles and mixed types, which do not matter here
            yield
    except ImportError as error:
        raise ValueError(f"a package is missing; xlsx and Parquet need superstat[files] ({error})") from None
    except Exception as error:
        raise ValueError(f"{fault} ({str(error) or type(error).__name__})") from None


def _check_size(size: int, limit: int, unit: str) -> None:
    if size > limit:
        raise ValueError(f"the file is over the limit of {limit:,} {unit}: use a sample of its rows")


def _unpack(path: Path) -> bytes:
    if not path.is_file():
        raise ValueError(f"{quote(path)} {'is not a regular file' if path.exists() else 'does not exist'}")
    _check_size(path.stat().st_size, MAX_BYTES, "bytes")
    with _library("cannot unpack it"), path.open("rb") as packed:
        content, file = io.BytesIO(), _inner(packed, path)
        while block := file.read(2**20):
            _check_size(content.tell() + content.write(block), MAX_BYTES, "bytes when unpacked")
    return content.getvalue()


def _inner(file: Any, name: Path) -> Any:
    """The file within an open one, if its name's suffix says that it is packed."""
    if (suffix := name.suffix.lower()) not in (".zip", ".tar"):
        return _inner(COMPRESSED[suffix](file), name.with_suffix("")) if suffix in COMPRESSED else file
    archive: Any = zipfile.ZipFile(file) if suffix == ".zip" else tarfile.TarFile(fileobj=file)
    if len(names := archive.namelist() if suffix == ".zip" else archive.getnames()) != 1:
        raise ValueError(f"it must hold one file, but holds {len(names)}: {listing(map(quote, names))}")
    return (archive.open if suffix == ".zip" else archive.extractfile)(names[0])


def _encoding(content: bytes) -> str:
    """Take the first of the ENCODINGS that fits, since the library's ranking prefers "â‚¬" to "€"."""
    content = re.sub(rb"(?:[\t-~]{64})++", b"    ", content)  # long runs of ASCII would only cost memory
    matches = from_bytes(content, threshold=np.inf, cp_isolation=ENCODINGS, preemptive_behaviour=False)
    names = [match.encoding for match in matches]
    return names[0] if b"\0" in content else min(names, key=ENCODINGS.index)  # UTF-16 needs that ranking


def _read_text(content: bytes, flags: Flags) -> tuple[pd.DataFrame, Layout]:
    def lines(start: int) -> io.TextIOWrapper:  # pandas's skiprows counts rows, which may span several lines
        text = io.TextIOWrapper(io.BytesIO(content), encoding)
        list(islice(text, start))
        return text

    encoding = flags.encoding or _encoding(content)
    with _library(f"cannot read the file as {encoding}; see --encoding"):
        if any("\0" in line for line in lines(0)):
            raise ValueError("it is not plain text")
    head = [line.lstrip("\ufeff") for line in islice(lines(flags.skip_rows), HEAD)]
    sep = flags.sep or find_separator(head)
    with _library(OPEN_QUOTE):
        rows = split(head, sep)
    layout = find_layout(rows, head, flags._replace(sep=sep))
    if encoding not in ("utf_8", flags.encoding):
        layout.notes.append(f"Read the text as {encoding}. If names look wrong, give --encoding.")
    # With room for the longest line, pandas neither cuts a row short nor takes its start for an index.
    widths = [len(line.split()) if sep == " " else line.count(sep) + 1 for line in lines(layout.start)]
    width = max([len(layout.names), *widths])
    _check_size(len(widths) * max(len(layout.names), width // 2), MAX_CELLS, "cells")
    label = flags.label and find(layout.names, flags.label)  # whose classes may be called "-" or "NA"
    with _library(OPEN_QUOTE):
        frame = pd.read_csv(
            lines(layout.start),
            sep=r"\s+" if sep == " " else sep,
            names=range(width),
            skip_blank_lines=False,
            skipinitialspace=True,
            decimal=layout.decimal,
            na_values={j: [""] if j == label else MISSING for j in range(width)},
            keep_default_na=False,
        )
    if (joined := len(widths) - len(frame)) > 0:
        layout.notes.append(f"{joined} line(s) lie inside quotation marks, and are not rows of their own.")
    return frame.rename_axis("line"), layout


def _read_xlsx(content: bytes, flags: Flags) -> tuple[pd.DataFrame, Layout]:
    with _library("cannot read it as xlsx; save an archive such as .ods or .npz as CSV"):
        parts = zipfile.ZipFile(file := io.BytesIO(content)).infolist()
        _check_size(sum(part.file_size for part in parts), MAX_BYTES, "bytes when unpacked")
        book = pd.ExcelFile(file, "openpyxl")
        sheets = book.sheet_names and book.parse(None, header=None, dtype=object, na_filter=False)
    if not sheets:  # openpyxl finds none in the strict format
        raise ValueError("the file is a Strict Open XML workbook: save it as an ordinary xlsx or as CSV")
    tops = {name: sheet[flags.skip_rows :][:HEAD] for name, sheet in sheets.items()}
    tables = [name for name, top in tops.items() if len(top) > 9 and numeric_columns(top.to_numpy())[1]]
    if (name := flags.sheet or [*tables, *tops][0]) not in tops or (len(tables) > 1 and not flags.sheet):
        raise ValueError(f"choose with --sheet among the sheets {listing(map(quote, tops))}")
    # A name such as "=x" is saved as a formula with no value.
    with _library("cannot read its formulas"), pd.ExcelFile(file, engine_kwargs={"data_only": False}) as book:
        typed = book.parse(name, header=None, dtype=object, nrows=flags.skip_rows + HEAD)
    rows = tops[name].mask(tops[name] == "", typed).fillna("").to_numpy().tolist()
    layout = find_layout(rows, [str(row[0]) for row in rows], flags._replace(sep=None))
    layout.notes.extend([f"Read the sheet {quote(name)}."] if len(tops) > 1 else [])
    frame = sheets[name][layout.start :]
    return frame.mask(frame == "").infer_objects(), layout


def _read_columns(content: bytes, flags: Flags) -> tuple[pd.DataFrame, Layout]:
    """Read Parquet or .npy, whose columns have their types and names already."""
    with _library("cannot read it as a 2-D table"):
        if content.startswith(b"PAR1"):
            from pyarrow.parquet import read_metadata

            shape = read_metadata(io.BytesIO(content))
            _check_size(shape.num_rows * shape.num_columns, MAX_CELLS, "cells")
            frame = pd.read_parquet(io.BytesIO(content))
            # An index with a name was a column before it was saved.
            frame = frame.reset_index([n for n in frame.index.names if n not in (None, *frame.columns)])
        else:
            array = np.load(io.BytesIO(content))
            frame = pd.DataFrame(array.astype(array.dtype.newbyteorder("="), copy=False), copy=False)
            frame.columns = array.dtype.names or numbered(frame.shape[1])
    layout = Layout(flags.skip_rows, [str(name) for name in frame.columns], flags.decimal or ".", [])
    return frame.reset_index(drop=True)[flags.skip_rows :], layout
