"""The ``superstat`` command: a thin layer over the library."""

import argparse
import dataclasses
import json
import os
import re
import sys
import warnings
from pathlib import Path
from typing import Any, NoReturn

import numpy as np

import superstat as ss

CHANNELS = {"linear": ss.Linear, "probit": ss.Probit, "logit": ss.Logit, "phase-retrieval": ss.PhaseRetrieval}
PENALISED = {"ridge": ss.Ridge, "lasso": ss.Lasso}
YES = {"yes": True, "no": False}
NOISE_VAR = 0.1
SEPARATORS = {"tab": "\t", "\\t": "\t", "space": " "}


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"superstat: error: {_one_line(message)} (see {self.prog} --help)\n")


def _one_line(text: str) -> str:
    return " ".join(text.split())


def _parser() -> argparse.ArgumentParser:
    parser = _Parser("superstat", description="Learning curves for heavy-tailed covariates.")
    parser.add_argument("--version", action="version", version=f"superstat {ss.__version__}")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    def command(name: str, run: Any, text: str) -> Any:
        # With abbreviations, diagnose would take --a for --alpha.
        sub = commands.add_parser(name, help=text, description=text, allow_abbrev=False)
        sub.set_defaults(run=run)
        add, required = sub.add_argument, run is not _diagnose
        add("--noise-var", type=float, metavar="VAR", help=f"of the labels (default {NOISE_VAR})")
        add("--alpha", type=float, nargs="+", action="extend", required=required, help="rows per dimension")
        add("--plot", type=_plot_path, metavar="OUT.png", help="also draw it, as PNG, SVG or PDF")
        return sub

    curve = command("curve", _curve, "print the theory's learning curve as CSV")
    simulate = command("simulate", _curve, "print a simulated learning curve as CSV")
    diagnose = command("diagnose", _diagnose, "say what more rows would buy, and how heavy their tails are")
    curve.epilog = "example: superstat curve --a 1.1 --method ridge --lam 0.3 --alpha 1 2"
    simulate.epilog = "example: superstat simulate --a 1.1 --channel probit --alpha 1 2"
    diagnose.epilog = "example: superstat diagnose table.csv --label price --plot curve.png"
    for add in (curve.add_argument, simulate.add_argument):
        add("--a", type=float, required=True, help="tail index of the covariates; inf is Gaussian")
        add("--channel", choices=CHANNELS, default="linear", help="(default linear)")
        add("--method", choices=["bayes", *PENALISED], default="bayes", help="(default bayes)")
        add("--lam", type=float, help="the penalty of ridge or lasso")
    for add in (simulate.add_argument, diagnose.add_argument):
        add("--seed", type=int, default=0, help="(default 0)")
    simulate.add_argument("--d", type=int, default=500, help="dimension (default 500)")
    simulate.add_argument("--trials", type=int, default=10, help="instances at each alpha (default 10)")
    simulate.add_argument("--jobs", type=int, default=1, help="worker processes (default 1)")

    add = diagnose.add_argument
    add("file", metavar="FILE", help="CSV, TSV or spaced text, perhaps compressed; xlsx, Parquet or .npy")
    add("--label", metavar="COLUMN", help="the name or number of a column of labels: numbers or two classes")
    add("--groups", metavar="COLUMN", help="rows with one value in this column are held out together")
    add("--independent", action="store_true", help="the rows are independent, whatever they look like")
    add("--measurement", action="store_true", help="a label of a few whole numbers is a quantity")
    add("--whiten", action="store_true", help="remove units and correlations for the planted teacher")
    add("--json", action="store_true", help="print one JSON object")
    add = diagnose.add_argument_group("if the file is unclear").add_argument
    add("--sep", type=_separator, help="the separator: one character, tab or space")
    add("--decimal", choices=[".", ","], metavar="MARK", help="the decimal mark: . or ,")
    add("--encoding", help="such as cp1250 or shift_jis")
    add("--header", choices=YES, help="whether a row of names stands above the data")
    add("--skip-rows", type=int, default=0, metavar="N", help="pass over the first N lines")
    add("--sheet", help="the sheet of a workbook")
    repeatable = {"action": "append", "default": []}
    add("--na", metavar="TEXT", help="one more spelling of a missing value; may be repeated", **repeatable)
    add("--drop", metavar="COLUMN", help="leave this column out; may be repeated", **repeatable)
    add("--keep", metavar="COLUMN", help="use this column as it is; may be repeated", **repeatable)
    add("--day-first", choices=YES, help="whether 01/02/2024 is in February")
    add("--totals", choices=YES, help="whether rows that are named like totals are totals")
    add("--part", type=int, metavar="N", help="read only the Nth block of rows, between headings or gaps")
    return parser


def _separator(text: str) -> str:
    if not re.fullmatch(r'[^\w"\r\n]', sep := SEPARATORS.get(text, text)):
        raise argparse.ArgumentTypeError(f"must be one punctuation mark, tab or space, got {text!r}")
    return sep


def _plot_path(text: str) -> Path:
    """Check the path now, so that no work is lost to it later."""
    if (path := Path(text)).suffix.lower() not in (".png", ".svg", ".pdf", ".jpg"):
        raise argparse.ArgumentTypeError(f"must be a .png, .svg, .pdf or .jpg file, got {text}")
    if os.path.isdir(path) or not os.access(f"{path.parent}/.", os.W_OK):
        raise argparse.ArgumentTypeError(f"cannot write {text}")
    return path


def _curve(args: argparse.Namespace) -> None:
    if (args.method == "bayes") != (args.lam is None):
        raise ValueError("--lam must be given for --method ridge or lasso, and only for them")
    if args.channel == "logit" and args.noise_var is not None:
        raise ValueError("--noise-var cannot be given for --channel logit, whose noise is fixed")
    noise_var = NOISE_VAR if args.noise_var is None else args.noise_var
    channel = ss.Logit() if args.channel == "logit" else CHANNELS[args.channel](noise_var)
    method = ss.BayesOptimal() if args.lam is None else PENALISED[args.method](args.lam)
    model = ss.Model(ss.InverseGamma(args.a), channel)
    if "trials" in args:
        options = {"d": args.d, "trials": args.trials, "seed": args.seed, "n_jobs": args.jobs}
        result: Any = ss.simulate(model, method, args.alpha, **options)
    else:
        result = ss.predict(model, method, args.alpha)
    print(result.to_frame().to_csv(index=False, lineterminator="\n"), end="")
    if args.plot:
        _save_plot(args.plot, [(result, "")])


def _diagnose(args: argparse.Namespace) -> None:
    from superstat.tables.files.read import Flags, read_table

    answers: Any = {name: YES.get(getattr(args, name)) for name in ("header", "day_first", "totals")}
    table = read_table(args.file, Flags(*(getattr(args, name) for name in Flags._fields))._replace(**answers))
    options = ("independent", "measurement", "noise_var", "whiten", "alpha", "seed")
    found = ss.diagnose(table, **{name: x for name in options if (x := getattr(args, name)) is not None})
    if args.json:
        text = json.dumps(_report(found, table), default=np.generic.item)
        print(json.dumps(json.loads(text, parse_constant=lambda _: None)))  # JSON has no infinity
    else:
        print(dataclasses.replace(found, notes=()))
    sys.stdout.flush()  # the answer comes first
    for note in found.notes:
        print(f"note: {note}", file=sys.stderr)
    if args.plot:
        panels: list[Any] = [(found.learning, f"real label: {table.y.name}")] if found.learning else []
        if found.model and found.show_planted:
            panels.append((found, f"planted teacher: {Path(args.file).name}"))
        _save_plot(args.plot, panels)


def _report(found: ss.Diagnosis, table: Any) -> dict[str, Any]:
    def fields(result: Any, *names: str) -> dict[str, Any]:
        return {name: getattr(result, name) for name in names}

    report = fields(found, "rows", "columns", "summary", "notes")
    names = [name for name in table.X if found.learning or table.X[name].dtype.kind == "f"]
    report |= {"names": names, "label": getattr(table.y, "name", None), "learning": None}
    if found.model:
        report |= fields(found, "d", "tail_index", "tail_interval", "scale_mixture", "gap")
        extra_rows = np.where(found.flat, None, found.extra_rows)
        report["curve"] = found.curve.assign(extra_rows=extra_rows).to_dict("records")
    if learning := found.learning:
        estimates = fields(learning, "now", "doubled", "unlimited")
        report["learning"] = fields(learning, "metric", "baseline", "rows", "groups")
        report["learning"] |= {name: estimate._asdict() for name, estimate in estimates.items()}
        report["learning"]["curve"] = learning.to_frame().to_dict("records")
    return report


def _save_plot(path: Path, panels: list[tuple[Any, str]]) -> None:
    """Draw each panel, given as a result and a title."""
    from matplotlib.figure import Figure

    figure = Figure((1.4 + 5 * len(panels), 4.2), layout="constrained")
    for ax, (result, title) in zip(figure.subplots(1, len(panels), squeeze=False)[0], panels, strict=True):
        ss.plot(result, ax=ax).set_title(_one_line(title)[:50], parse_math=False)
    figure.savefig(path, dpi=150)


def main(argv: list[str] | None = None) -> int:
    """Run the command, and return its exit status."""
    for stream in (sys.stdout, sys.stderr):  # a terminal that lacks a character must not stop the run
        getattr(stream, "reconfigure", dict)(errors="backslashreplace")
    args = _parser().parse_args(argv)
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: print(f"note: {message}", file=sys.stderr)
            args.run(args)
        sys.stdout.flush()
    except BrokenPipeError:  # the reader, such as head, has all it wants
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except KeyboardInterrupt:
        return 130
    except Exception as error:  # the libraries that read files raise many kinds
        print(f"superstat: error: {_one_line(str(error) or type(error).__name__)}", file=sys.stderr)
        return 1
    return 0
