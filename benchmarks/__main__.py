"""Time every command and its Python call beside the peers, and print the figures as Markdown.

A run goes on from the results in its folder. A peer's launcher is read from PROGNOMICS_NAME: see docs/benchmarks.md.
"""

import argparse
import compileall
from pathlib import Path

from benchmarks.case import TENFOLD, TINY, USUAL
from benchmarks.cases import CASES
from benchmarks.runner import Bench
from benchmarks.tables import PAGE, report, write_page
from benchmarks.timing import ROOT


def main(arguments: list[str] | None = None) -> int:
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    parser.add_argument("cases", nargs="*", metavar="CASE", help=f"Default: all of {', '.join(CASES)}.")
    parser.add_argument("--folder", type=Path, default=ROOT / "bench", help="For inputs and results; about 12 GB.")
    parser.add_argument("--seed", type=int, help="Of the inputs. Default: a new one for each folder.")
    parser.add_argument("--again", action="store_true", help="Forget these cases' results first.")
    size = parser.add_mutually_exclusive_group()
    size.add_argument("--size", choices=[USUAL, TENFOLD], help="Default: both.")
    size.add_argument("--tiny", action="store_const", dest="size", const=TINY, help="Only try the cases.")
    parser.add_argument("--page", action="store_true", help=f"Put the tables in {PAGE.relative_to(ROOT)}.")
    parser.add_argument("--no-peers", action="store_true", help="Time Prognomics alone.")
    parser.add_argument("--only", choices=["inputs", "tables"], help="Time nothing.")
    parser.add_argument(
        "--patience",
        type=float,
        default=30,
        metavar="SECONDS",
        help="Leave out the Python call of a command that took longer. Default: %(default)s.",
    )
    options = parser.parse_args(arguments)
    if unknown := [name for name in options.cases if name not in CASES]:
        parser.error(f"There is no case '{unknown[0]}'. See --help.")
    cases = [CASES[name] for name in options.cases or CASES]
    sizes = [options.size] if options.size else [USUAL, TENFOLD]
    bench = Bench(options.folder, options.seed, sizes, not options.no_peers, options.patience)
    runs = bench.runs(cases)
    for run in runs if options.only != "tables" else ():
        bench.prepare(*run)
    if options.only is None:
        for run in runs if options.again else ():
            bench.path(*run).unlink(missing_ok=True)
        for package in ("omics", "wrappers", "pipelines"):
            compileall.compile_dir(ROOT / package, quiet=1)
        for run in runs:
            bench.run(*run)
    if options.only != "inputs":
        print(tables := report(bench, cases))
        if options.page:
            write_page(tables)
    return int(any("failed" in str(side) for run in runs for side in bench.load(*run).values()))


if __name__ == "__main__":
    raise SystemExit(main())
