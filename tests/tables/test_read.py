"""One table gives one answer however it was saved, and nothing is misread quietly."""

import io
import sys
import zipfile
from unittest.mock import Mock

import numpy as np
import pandas as pd
import pytest
import scipy.io
from hypothesis import given, settings
from hypothesis import strategies as st

from superstat.tables.files import read as reader
from superstat.tables.files._cells import parse
from superstat.tables.files.read import Flags, read_table

N = 40
rng = np.random.default_rng(0)
FRAME = pd.DataFrame(
    {
        "größe": rng.normal(size=N).round(4),
        "price": rng.lognormal(8, 1, N).round(2),
        "count": rng.integers(0, 5000, N),
        "$x$": rng.random(N).round(3),
    }
)
CSV = FRAME.to_csv(index=False)
HEADER, *LINES = CSV.splitlines()
BODY = "\n".join(LINES) + "\n"
GERMAN = FRAME.to_csv(index=False, sep=";", decimal=",")
SPACED = CSV.replace(",", " ")
TOWNS = rng.choice(["São Paulo", "Rome, Italy", "a;b"], N)
DAYS = pd.date_range("2024-01-20", periods=N)


@pytest.fixture
def read(tmp_path):
    def read(content, form=None, **options):
        path = tmp_path / "table"
        if callable(content):
            with path.open("wb") as file:
                content(file)
        else:
            path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_table(path, (form or Flags())._replace(**options))

    return read


def numbers(table):
    return table.X.select_dtypes("number").reset_index(drop=True)


def with_line(at, text):
    return "\n".join([HEADER, *LINES[:at], text, *LINES[at:]])


def workbook(*sheets, **options):
    def write(file):
        with pd.ExcelWriter(file, engine="openpyxl") as writer:
            for k, sheet in enumerate(sheets):
                sheet.to_excel(writer, sheet_name=f"s{k}", **({"index": False} | options))

    return write


def strict_workbook(file):
    """The strict format differs from the ordinary one in its namespaces."""
    workbook(FRAME)(ordinary := io.BytesIO())
    spaces = {
        b"schemas.openxmlformats.org/spreadsheetml/2006": b"purl.oclc.org/ooxml/spreadsheetml",
        b"schemas.openxmlformats.org/officeDocument/2006": b"purl.oclc.org/ooxml/officeDocument",
    }
    with zipfile.ZipFile(ordinary) as source, zipfile.ZipFile(file, "w") as strict:
        for name in source.namelist():
            content = source.read(name)
            for old, new in spaces.items():
                content = content.replace(old, new)
            strict.writestr(name, content)


SAME = {
    "plain": (CSV, ""),
    "bom and crlf": (CSV.replace("\n", "\r\n").encode("utf-8-sig"), ""),
    "bare cr": (CSV.replace("\n", "\r"), ""),
    "cp1252": (GERMAN.encode("cp1252"), "as cp1252"),
    "cp1252 full of signs": (
        FRAME.assign(u="½ ±").to_csv(index=False, sep="|").encode("cp1252"),
        "as cp1252",
    ),
    "latin-1": (FRAME.assign(u="\x81").to_csv(index=False).encode("latin-1"), "as latin_1"),
    "utf-32": (CSV.encode("utf-32"), "as utf_32"),
    "utf-16": (CSV.replace(",", "\t").encode("utf-16"), "as utf_16"),
    "utf-16 unmarked": (CSV.encode("utf-16-be"), "as utf_16_be"),
    "tabs and decimal commas": (GERMAN.replace(";", "\t"), ""),
    "spaces and decimal commas": (GERMAN.replace(";", " "), ""),
    "aligned": (FRAME.to_string(index=False), ""),
    "aligned, with an index": (FRAME.to_string(), "numbers the rows"),
    "padded": (CSV.replace(",", " , "), ""),
    "pipes": (CSV.replace(",", "|"), ""),
    "all quoted": (FRAME.to_csv(index=False, quoting=1), ""),
    "quoted decimal commas": (FRAME.to_csv(index=False, decimal=","), ""),
    "thousands": (FRAME.assign(price=FRAME.price.map("${:,.2f}".format)).to_csv(index=False), ""),
    "trailing separators": (CSV.replace("\n", ",,\n"), ""),
    "trailing separators below the header": (HEADER + "\n" + BODY.replace("\n", ",\n"), ""),
    "numpy header": ("# " + SPACED, "Took line 1"),
    "a sentence above a numpy header": ("# Measured in the lab\n# " + SPACED, "above the data"),
    "a comment of as many words": ("# raw sensor readings, uncut\n" + SPACED, "above the data"),
    "a title of as many words": ("Results of the survey\n" + SPACED, "above the data"),
    "another title": ("Raw sensor readings today\n" + SPACED, "above the data"),
    "a title of as many commas": ("Taken in Rome, Milan, Turin, Pisa\n" + CSV, "above the data"),
    "a title of two lines": ('"Survey\nof 2024"\n' + CSV, "above the data"),
    "a preamble full of numbers": ("# gain 1.25 2.5 3.75 5.125 6.25\n" * 90 + GERMAN, "90 line(s)"),
    "a long preamble": ("Run 7 was made at 21.5 degrees\n" * 90 + CSV, "90 line(s)"),
    "a long footer": (CSV + "Note 1: it was 21.5 degrees outside\n" * 90, "90 row(s) of text"),
    "comment and header again": (with_line(20, "# part 2\n" + HEADER), "2 row(s) of text"),
    "a heading within": (with_line(20, "\nNorth"), "1 row(s) of text"),
    "a remark within": (with_line(20, "Recalibrated"), "1 row(s) of text"),
    "a comment after an empty line": (with_line(20, "\n# North"), "1 row(s) of text"),
    "groups with headings": (with_line(20, "\nNorth").replace("\n", "\nSouth\n", 1), "1 row(s) of text"),
    "title": ("Survey, 2024\n\n" + CSV, "above the data"),
    "title in a padded row": ("Survey;;;\nYear;2024;;\n;;;\n" + GERMAN, "above the data"),
    "title with a quotation mark": ('The 5" pipes\n' + CSV, "above the data"),
    "sep line": ("sep=;\n" + GERMAN, "above the data"),
    "units": (with_line(0, "m,EUR,n,n"), "above the data"),
    "empty rows": (with_line(5, "\n,,,\n  "), "Pooled 2 parts"),
    "comment": (with_line(5, "# checked, 3"), "1 row(s) of text"),
    "header again": (with_line(20, HEADER), "line 22"),
    "footer": (CSV + "\nSource: a, b, c, d, e, f\nRows,40\n", "2 row(s) of text"),
    "bare totals": (CSV + ",".join(f"{x:.4f}" for x in FRAME.sum()), "totals"),
    "pandas index": (FRAME.to_csv(), "numbers the rows"),
    "shuffled index": (FRAME.set_axis(rng.permutation(1000)[:N]).to_csv(), "numbers the rows"),
    "R write.table": (FRAME.to_csv(sep=" ", index_label=False, quoting=2), "numbers the rows"),
    "R's row names between commas": (FRAME.to_csv(index_label=False, quoting=2), "numbers the rows"),
    "described": (pd.concat([FRAME, FRAME.describe()]).to_csv(), "8 row(s) of text or totals"),
    "described without names": (pd.concat([FRAME, FRAME.describe()]).to_csv(index=False), "8 row(s)"),
    "described below": (CSV + "\n" + FRAME.describe([0.025, 0.5]).to_csv(), "8 row(s)"),
    "identifier": (FRAME.assign(userId=rng.integers(0, 9, N)).to_csv(index=False), '"userId"'),
    "text": (FRAME.assign(town=TOWNS).to_csv(index=False), ""),
    "dotted dates": (
        FRAME.assign(day=DAYS.strftime("%d.%m.%Y")).to_csv(index=False, sep=";", decimal=","),
        "",
    ),
    "dates as numbers": (FRAME.assign(day=DAYS.strftime("%Y%m%d")).to_csv(index=False), '"day"'),
    "an empty column": (FRAME.assign(rare=None).to_csv(index=False), '"rare"'),
    "names": (FRAME.assign(who=[f"p{k}" for k in range(N)]).to_csv(index=False), '"who"'),
    "a unit in each cell": (FRAME.assign(price=FRAME.price.map("{} kg".format)).to_csv(index=False), ""),
    "a squared unit": (FRAME.assign(price=FRAME.price.map("{} m²".format)).to_csv(index=False), ""),
    "header again, in another order": (
        FRAME[:15].to_csv(index=False)
        + FRAME.iloc[15:30, ::-1].to_csv(index=False)
        + FRAME[30:].to_csv(index=False),
        "Pooled 3 parts",
    ),
    "xlsx": (workbook(FRAME), ""),
    "xlsx with dates": (workbook(FRAME.assign(day=DAYS)), ""),
    "xlsx after a cover sheet": (workbook(pd.DataFrame({"About": ["us"]}), FRAME), '"s1"'),
    "xlsx off the corner": (workbook(FRAME, startrow=3, startcol=2), ""),
    "xlsx numbers as text": (workbook(FRAME.map(lambda x: str(x).replace(".", ","))), ""),
    "parquet": (FRAME.assign(day=DAYS).to_parquet, ""),
    "parquet with a column as its index": (FRAME.set_index("größe").to_parquet, ""),
    "parquet with two": (FRAME.set_index(["größe", "price"]).to_parquet, ""),
    "parquet with row labels": (FRAME.set_axis(rng.random(N)).to_parquet, ""),
    "npy records": (lambda file: np.save(file, FRAME.to_records(index=False)), ""),
}


@pytest.mark.parametrize(("content", "note"), SAME.values(), ids=SAME)
def test_one_table_one_answer(read, content, note):
    table = read(content)
    pd.testing.assert_frame_equal(numbers(table), FRAME.astype(float))
    assert note in " ".join(table.notes) if note else not table.notes


NAMELESS = {
    "no header": BODY,
    "title only": "Survey\n" + BODY,
    "a sentence": "Measured in spring\n" + BODY.replace(",", " "),
    "a sentence of as many words": "Measured in the lab\n" + BODY.replace(",", " "),
    "a comment of as many words": "# Sensor readings last spring\n" + BODY.replace(",", " "),
    "a sentence of as many commas": "Taken in Rome, Milan, Turin, Pisa\n" + BODY,
    "even steps": "0,10,20,30\n" + BODY,
    "a short comment": "# Rome, Milan, Turin\n" + BODY,
    "pandas numbers": FRAME.set_axis(range(4), axis=1).to_csv(index=False),
    "pandas numbers and index": FRAME.set_axis(range(4), axis=1).to_csv(),
    "years": "2001,2002,2003,2004\n" + BODY,
    "text column": FRAME.assign(town=TOWNS).to_csv(index=False, header=False),
    "savetxt": lambda file: np.savetxt(file, FRAME),
    "npy": lambda file: np.save(file, FRAME.to_numpy().astype(">f8")),
    "xlsx": workbook(FRAME, header=False),
}


@pytest.mark.parametrize("content", NAMELESS.values(), ids=NAMELESS)
def test_without_names_no_row_is_lost_or_gained(read, content):
    table = read(content)
    np.testing.assert_array_equal(numbers(table), FRAME)
    assert table.X.columns[0] in ("column 1", "0", "2001")


@pytest.mark.parametrize("skip_rows", [1, 2])
@pytest.mark.parametrize("rest", [CSV, BODY])
def test_skip_rows_counts_lines_though_a_title_is_quoted(read, rest, skip_rows):
    table = read('"Survey\nof 2024"\n' + rest, Flags(skip_rows=skip_rows))
    np.testing.assert_array_equal(numbers(table), FRAME)


@pytest.mark.parametrize(
    "second",
    ["a,b,c,d\n" + BODY, "Costs\na,b\n1.5,2\n3,4", "a,b,c,d,e\n" + "1,2,3,4,5\n" * 3],
    ids=["no title", "narrower", "wider"],
)
@pytest.mark.parametrize("gap", ["", "\n"])
def test_a_second_table_is_not_pooled_with_the_first(read, second, gap):
    line = N + 2 + len(gap) + second.startswith("Costs")
    with pytest.raises(ValueError, match=f"second table starts at line {line}"):
        read(CSV + gap + second)


@pytest.mark.parametrize("top", [f"Table 2\n{HEADER}\n", f"# Table 2\n{HEADER}\n", "# a,b,c,d\n"])
def test_a_table_under_a_title_of_its_own_can_be_read_alone(read, top):
    content = CSV + "\n" + top + "\n".join(LINES[:25])
    assert "Pooled 2 parts" in read(content).notes[-1]
    np.testing.assert_array_equal(read(content, part=2).X, FRAME[:25])


def test_either_of_two_tables_in_a_sheet_can_be_told_from_the_other(read):
    def write(file):
        with pd.ExcelWriter(file, engine="openpyxl") as writer:
            FRAME.to_excel(writer, index=False)
            FRAME[:25].add_prefix("new ").to_excel(writer, index=False, startrow=N + 3)

    with pytest.raises(ValueError, match=f"second table starts at row {N + 4}"):
        read(write)
    np.testing.assert_array_equal(read(write, Flags(skip_rows=N + 3)).X, FRAME[:25])


@pytest.mark.parametrize("suffix", ["gz", "bz2", "xz", "zip", "tar.gz", "tar.xz", "GZ"])
def test_compressed_text_is_read_within_the_same_limit(tmp_path, monkeypatch, suffix):
    path = tmp_path / f"table.csv.{suffix}"
    pd.concat([FRAME] * 20).to_csv(path, index=False, sep=";", decimal=",", encoding="cp1252")
    np.testing.assert_array_equal(read_table(path).X, np.tile(FRAME, (20, 1)))
    monkeypatch.setattr(reader, "MAX_BYTES", path.stat().st_size)
    with pytest.raises(ValueError, match="bytes when unpacked"):
        read_table(path)


def test_an_archive_of_several_files_is_refused_with_their_names(tmp_path):
    with zipfile.ZipFile(tmp_path / "both.zip", "w") as archive:
        archive.writestr("a.csv", BODY)
        archive.writestr("b.csv", BODY)
    with pytest.raises(ValueError, match=r'one file, but holds 2: "a.csv", "b.csv"'):
        read_table(tmp_path / "both.zip")


@pytest.mark.parametrize("name", ["zip", "tar.gz", "table.tar"])
def test_only_a_suffix_says_that_a_file_is_packed(tmp_path, name):
    FRAME.to_csv(tmp_path / name, index=False, compression="gzip" if name == "tar.gz" else "infer")
    np.testing.assert_array_equal(read_table(tmp_path / name).X, FRAME)


@pytest.mark.parametrize(
    ("content", "name"),
    [
        ("1 1:0.5 2:0.1\n-1 2:0.3\n" * N, "LIBSVM.*load_svmlight_file"),
        ("# made up\n+1 7:1e-3\n" * N, "LIBSVM"),
        ("1:0.5 2:0.1\n" * N, "LIBSVM"),
        ("3 qid:1 1:0.5\n" * N, "LIBSVM"),
        (FRAME.to_json(), "JSON"),
        (FRAME.to_json(orient="records", lines=True), "JSON"),
        (FRAME.to_json(orient="values", indent=1), "JSON"),
        (FRAME.to_html(), "HTML"),
        ("% made up\n\n@RELATION prices\n@ATTRIBUTE a NUMERIC\n@DATA\n" + BODY, "ARFF.*loadarff"),
        (b"\x28\xb5\x2f\xfd\x04\x58", "Zstandard"),
        (b"a.csv".ljust(257, b"\0") + b"ustar", "packed"),
        (strict_workbook, "Strict Open XML"),
        (FRAME.to_feather, "Feather"),
        (lambda file: scipy.io.mmwrite(file, FRAME.to_numpy()), "Matrix Market"),
        (lambda file: scipy.io.savemat(file, {"X": FRAME.to_numpy()}), "MATLAB"),
        (lambda file: np.savez(file, X=FRAME), "npz"),
        (FRAME.to_pickle, "not .*text"),
    ],
    ids=lambda value: value[:12] if isinstance(value, str) else "binary",
)
def test_a_format_that_we_do_not_read_is_named(read, content, name):
    with pytest.raises(ValueError, match=name):
        read(content)


def test_times_of_day_are_not_taken_for_libsvm(read):
    table = read("".join(f"12:30 {x}\n" for x in FRAME.price))
    np.testing.assert_array_equal(numbers(table), FRAME[["price"]])


@pytest.mark.parametrize("name", ["in €", "Ω", "µ", "£ or € net", "°C", "цена", "価格", "coding: cp1252 é"])
@pytest.mark.parametrize("others", [[], ["count"]])
@pytest.mark.parametrize("rows", [3, N])
def test_valid_utf_8_is_read_as_utf_8(read, name, others, rows):
    table = read(FRAME[["price", *others]][:rows].rename(columns={"price": name}).to_csv(index=False))
    assert (tuple(table.X), table.notes) == ((name, *others), [])


@pytest.mark.parametrize("name", ["in €", "größe", "°€µ", "Š²"])
@pytest.mark.parametrize("encoding", ["cp1252", "utf-16-le", "utf-16-be"])
def test_signs_survive_in_the_other_encodings(read, name, encoding):
    table = read(FRAME.price.map("€{}".format).rename(name).to_csv(index=False).encode(encoding))
    np.testing.assert_array_equal(numbers(table), FRAME[["price"]])
    assert tuple(table.X) == (name,)


def test_one_late_character_decides_the_encoding(read):
    content = "a,b,town\n" + "1.5,2.5,Rome\n" * 10**4 + "0.5,3.5,Köln\n" + "1.5,2.5,Rome\n" * 10**4
    assert "cp1252" in read(content.encode("cp1252")).notes[0]
    assert not read(content).notes


def test_a_rare_spelling_is_a_category_of_its_own(read):
    genes = ["Aa", "aa", *["AA"] * (N - 2)]
    assert list(read(FRAME.assign(gene=genes).to_csv(index=False)).X.gene) == genes


@pytest.mark.parametrize("names", [["a", "b", "=n", "d"], ["=a", "=b", "=c", "=d"]])
def test_a_name_that_was_saved_as_a_formula_with_no_value_is_kept(read, names):
    table = read(workbook(FRAME.set_axis(names, axis=1)))
    np.testing.assert_array_equal(table.X, FRAME)
    assert list(table.X) == names


@pytest.mark.parametrize("top", ["# Age height weight income\n", "Age height weight income\nyr cm kg EUR\n"])
def test_words_that_could_be_a_title_are_the_header_if_a_column_is_asked_for_by_one(read, top):
    table = read(top + SPACED.split("\n", 1)[1], label="weight")
    assert (tuple(table.X), table.y.name) == (("Age", "height", "income"), "weight")


@pytest.mark.parametrize("kind", ["plain", "xlsx"])
def test_a_fault_of_ours_is_not_blamed_on_the_file(read, monkeypatch, kind):
    monkeypatch.setattr(reader, "find_layout", Mock(side_effect=KeyError("ours")))
    with pytest.raises(KeyError, match="ours"):
        read(SAME[kind][0])


@pytest.mark.parametrize("classes", [("+", "-"), ("EU", "NA"), ("None", "Some")])
def test_a_class_may_be_named_like_a_missing_value(read, classes):
    table = read(FRAME.assign(y=classes * (N // 2)).to_csv(index=False), label="y")
    assert tuple(table.y) == classes * (N // 2)


@pytest.mark.parametrize("cell", ["", "NA", "n/a", "NULL", "-", "?", ".", "#DIV/0!", "inf", " Missing "])
@pytest.mark.parametrize("at", [0, 7, N])
def test_a_blank_costs_no_row(read, cell, at):
    expected = np.insert(FRAME.to_numpy(), at, [1.5, np.nan, 3, 0.5], axis=0)
    np.testing.assert_array_equal(read(with_line(at, f"1.5,{cell},3,0.5")).X, expected)


def test_text_and_dates_reach_the_labels_curve(read):
    rooms = ["1", "2", "3+", "2"] * (N // 4)
    X = read(FRAME.assign(town=TOWNS, rooms=rooms, day=DAYS.strftime("%d/%m/%Y")).to_csv(index=False)).X
    assert (list(X.town), list(X.rooms), list(X.day.dt.date)) == (list(TOWNS), rooms, list(DAYS.date))


@pytest.mark.parametrize("sep", ",;\t")
def test_a_table_of_text_alone_is_read_if_its_label_is_named(read, sep):
    frame = pd.DataFrame(
        {"cap": ["flat", "bell"] * 20, "smell": ["nut", "foul", "fish", "nut"] * 10, "eat": "no"}
    )
    table = read(frame.to_csv(index=False, sep=sep), label="eat")
    assert table.X.to_numpy().tolist() == frame[["cap", "smell"]].to_numpy().tolist()


def test_subtotals_are_left_out_but_a_grade_called_average_is_not(read):
    graded = FRAME.assign(grade=["Good", "Average"] * (N // 2))
    rows = [graded[:9].sum(), graded[9:].sum(), graded.sum()]
    first, second, total = (row.to_frame().T.assign(grade="Total") for row in rows)
    table = read(pd.concat([graded[:9], first, graded[9:], second, total]).to_csv(index=False))
    np.testing.assert_array_equal(numbers(table), FRAME)


def test_a_subtotal_in_one_column_of_numbers_starts_no_second_table(read):
    lines = [f"Rome,{price}" for price in FRAME.price]
    table = read("\n".join(["town,price", *lines[:9], "Rome total,5", *lines[9:]]))
    np.testing.assert_array_equal(numbers(table), FRAME[["price"]])


THOUSANDS = "a;b\n" + "".join(f"{k % 7 + 1}.{100 + 37 * k % 800};{k % 5}\n" for k in range(N))
UNCLEAR = {
    "thousands or decimals": (THOUSANDS, '"2.137"|"[1-7]', "--decimal", Flags(decimal=","), {}, (N, 2)),
    "thousands beside whole numbers": (
        THOUSANDS.replace(";", "\t") + "812\t1\n",
        "thousands",
        "--decimal",
        Flags(decimal=","),
        {},
        (N + 1, 2),
    ),
    "wavelengths": (
        "1e6,2.5e6,3e6,4.1e6\n" + BODY,
        "first row",
        "--header",
        Flags(header=False),
        {},
        (N + 1, 4),
    ),
    "numeric header": ("400,410,435,470\n" + BODY, "first row", "--header", Flags(header=True), {}, (N, 4)),
    "stray text": (
        with_line(5, "1,<0.1,3,4"),
        'line 7 has "<0.1".*"price"',
        "--na",
        None,
        {"na": ["<0.1"]},
        (N + 1, 4),
    ),
    "other mark": (with_line(5, '1,"2,5",3,4'), "line 7", "--drop", None, {"drop": ["price"]}, (N + 1, 3)),
    "decimal commas or whole numbers": (
        "".join(f"{k * k % 7},{k * k % 23:02d}\n" for k in range(N)),
        "decimal marks",
        "--sep",
        Flags(sep=";"),
        {},
        (N, 1),
    ),
    "two columns of them": (
        "".join(f"{k * k % 7},{k * k % 23:02d},{k * k % 5},{k * k % 11}\n" for k in range(N)),
        "decimal marks",
        "--decimal",
        Flags(decimal="."),
        {},
        (N, 4),
    ),
    "two sheets": (workbook(FRAME, FRAME[:30]), '"s0", "s1"', "--sheet", Flags(sheet="s1"), {}, (30, 4)),
    "short header": ("a,b\n" + BODY, "2 names", "--skip-rows 1", Flags(skip_rows=1), {}, (N, 4)),
}


@pytest.mark.parametrize(
    ("content", "cause", "flag", "form", "options", "shape"), UNCLEAR.values(), ids=UNCLEAR
)
def test_the_named_flag_settles_an_unclear_file(read, content, cause, flag, form, options, shape):
    with pytest.raises(ValueError, match=cause) as caught:
        read(content)
    assert flag in str(caught.value)
    assert read(content, form, **options).X.shape == shape


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "empty"),
        (HEADER, "no rows"),
        (with_line(5, "1,2,5,3,4"), "line 7 has more than the 4 cells"),
        (with_line(5, '1,"2,3,4'), "quotation mark"),
        (GERMAN.replace(";", ","), "4 names in line 1 do not fit the 7"),
        (FRAME.assign(other="1,5").to_csv(index=False, sep="\t"), '"1,5" in the numeric column "other"'),
        (FRAME.assign(town="New York").to_string(index=False), "5 names in line 1 do not fit the 6"),
        (FRAME.rename(columns={"price": "net price"}).to_string(), "do not fit"),
        (b"\x93NUMPY\x01\x00\x04\x00{((\n", "cannot read"),
        (b"PK\x03\x04 cut short", "xlsx"),
        (b"\x1f\x8b\x08", "unpack"),
        (lambda file: np.save(file, np.ones((3, 3, 3))), "2-D"),
        (lambda file: np.save(file, np.array([[{}]])), "Object arrays"),
    ],
)
def test_a_broken_file_is_refused_with_its_cause(read, content, cause):
    with pytest.raises(ValueError, match=cause):
        read(content)


def test_labels_by_name_by_number_and_as_two_classes(read):
    for label in ("price", "PRICE", "2"):
        table = read(CSV, label=label, drop=[label])
        np.testing.assert_array_equal(table.y, FRAME.price)
        np.testing.assert_array_equal(numbers(table), FRAME.drop(columns="price"))
    with pytest.raises(ValueError, match=r'no column "cost".*"price"'):
        read(CSV, label="cost")


@settings(derandomize=True, database=None, max_examples=200)
@given(st.floats(-1e12, 1e12), st.sampled_from([",.", ".,", " ,", "'.", "\u202f,"]))
def test_any_grouping_of_digits_gives_the_same_number(value, marks):
    assert parse(f"{value:,.4f}".translate(str.maketrans(",.", marks)), marks[1]) == float(f"{value:.4f}")


@pytest.mark.parametrize(
    "cell", ["1.2.3", "12,34", "1 2", "2024-01-02", "12:30", "3d5", "e5", "%", "(", "1_000"]
)
def test_near_numbers_are_text(cell):
    assert parse(cell, ".") is None


@pytest.mark.parametrize("limit", ["MAX_BYTES", "MAX_CELLS"])
@pytest.mark.parametrize("kind", ["plain", "xlsx", "parquet", "npy records"])
def test_a_file_over_the_limit_is_refused(read, monkeypatch, limit, kind):
    monkeypatch.setattr(reader, limit, 30)
    with pytest.raises(ValueError, match="over the limit of 30"):
        read(SAME[kind][0])


@pytest.mark.parametrize(("module", "kind"), [("openpyxl", "xlsx"), ("pyarrow.parquet", "parquet")])
def test_a_missing_extra_is_named(read, monkeypatch, module, kind):
    SAME[kind][0](content := io.BytesIO())
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(ValueError, match=r"superstat\[files\]"):
        read(content.getvalue())
