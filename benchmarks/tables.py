"""The results of a run, as the Markdown that the page of benchmarks shows."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from benchmarks.case import COMMAND, PYTHON, Case
from benchmarks.cases import INPUTS
from benchmarks.runner import Bench, Record, inputs_of, machine, our_side, peers_of
from benchmarks.timing import ROOT

PAGE = ROOT / "docs/benchmarks.md"
_START, _END = "<!-- timings -->", "<!-- end of timings -->"
_SPEED = ("Case", "Input", "Command (s)", "CPU (s)", "Peak (MB)", "Python, cold (s)", "Python, warm (s)")
_PEERS = ("Case", "Input", "Peer", "Its work", "Its time over ours (s)", "Its peak (MB)", "Agreement")
Row = Sequence[object]


def markdown(header: Sequence[str], rows: Iterable[Row]) -> str:
    return "\n".join(f"| {' | '.join(map(str, row))} |" for row in (header, ["---"] * len(header), *rows))


def report(bench: Bench, cases: Sequence[Case]) -> str:
    """Return a table of our times and one of the peers', for those of the cases that have been run."""
    runs = bench.runs(sorted(cases, key=lambda case: case.name))
    done = [(*run, record) for run in runs if (record := bench.load(*run))]
    commits = {record.get(side, {}).get("version") for *_, record in done for side in (COMMAND, PYTHON)} - {None}
    missing = {
        peer.name
        for case, size, record in done
        for peer in peers_of(case, size)
        if "cold" not in record.get(peer.name, {})
    }
    parts = [
        f"{machine()}. Seed {bench.seed}, commit {', '.join(sorted(commits))}.",
        markdown(_SPEED, (_speed_row(*run) for run in done)),
        markdown(_PEERS, (row for run in done for row in _peer_rows(*run))),
        f"Peers that were not timed in every case: {', '.join(sorted(missing))}." if missing else "",
    ]
    return "\n\n".join(filter(None, parts))


def write_page(tables: str, page: Path = PAGE) -> None:
    """Replace the tables between the page's two marks."""
    before, rest = page.read_text().split(_START)
    page.write_text(f"{before}{_START}\n\n{tables}\n\n{_END}{rest.split(_END)[1]}")


def _speed_row(case: Case, size: str, record: Record) -> Row:
    command, call = record.get(COMMAND, {}), record.get(PYTHON, {})
    cold = record.get(our_side(case, "cold"), {}).get("cold")
    costs = (_number(cold[1]), f"{cold[2]:,.0f}") if cold else ("", "")
    return *_names(case, size), _wall(command, "cold"), *costs, _wall(call, "cold"), _wall(call, "warm")


def _peer_rows(case: Case, size: str, record: Record) -> Iterator[Row]:
    for peer in peers_of(case, size):
        theirs = record.get(peer.name, {})
        ratios = [
            f"{basis}: {_ratio(theirs[basis][0], ours[basis][0])}"
            for basis in peer.bases
            if basis in theirs and basis in (ours := record[our_side(case, basis)])
        ]
        if ratios:
            name, peak = f"{peer.name} {theirs['version']}", f"{theirs['cold'][2]:,.0f}"
            agreement = record.get("check", "") if peer is case.peers[0] else ""
            yield *_names(case, size), name, peer.work, "; ".join(ratios), peak, agreement


def _names(case: Case, size: str) -> tuple[str, str]:
    labels = (INPUTS[name].label.format(INPUTS[name].count(size)) for name in inputs_of(case))
    return case.name, case.label or next(filter(None, labels), "")


def _wall(side: dict, basis: str) -> str:
    return _number(side[basis][0]) if basis in side else side.get("note", "").removesuffix("not run")


def _ratio(theirs: float, ours: float) -> str:
    return f"{_number(theirs)} / {_number(ours)} = **{_number(theirs / ours)}×**"


def _number(value: float) -> str:
    return f"{value:,.0f}" if value >= 9.95 else f"{value:#.2g}"
