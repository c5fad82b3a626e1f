"""Makes the inputs, times each side of a case alone, and keeps every figure as soon as it is measured."""

import json
import os
import platform
import secrets
import shutil
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from string import Template
from typing import Any

from benchmarks import peers
from benchmarks.case import COMMAND, PYTHON, TENFOLD, TINY, USUAL, Call, Case, Peer
from benchmarks.cases import INPUTS
from benchmarks.timing import DATA, ROOT, median, steady, time_command

RUNS = 3
"""Each side of a comparison is the median of this many new processes."""
Record = dict[str, Any]


def inputs_of(case: Case) -> list[str]:
    return [name for name in case.placeholders if name in INPUTS]


def is_real(case: Case) -> bool:
    return "data" in case.placeholders or any(INPUTS[name].real for name in inputs_of(case))


def sizes_of(case: Case) -> list[str]:
    if not inputs_of(case):
        return [USUAL] if case.label else [TINY, USUAL]
    return [TINY, USUAL] if case.once else [TINY, USUAL, TENFOLD]


def peers_of(case: Case, size: str) -> list[Peer]:
    return [peer for peer in case.peers if size == TINY or peer.size in (None, size)]


def our_side(case: Case, basis: str) -> str:
    """Return which of our sides is set beside a peer on this basis."""
    return COMMAND if basis == "cold" and case.command else PYTHON


@dataclass
class Bench:
    """A folder of inputs and results, with one seed.

    Attributes
    ----------
    patience
        A Python call that meets no peer is timed only if its command took less than these seconds.
    """

    folder: Path
    seed: int | None = None
    sizes: Sequence[str] = (USUAL, TENFOLD)
    with_peers: bool = True
    patience: float = float("inf")

    def __post_init__(self) -> None:
        self.folder = self.folder.absolute()
        for part in ("inputs", "results"):
            (self.folder / part).mkdir(parents=True, exist_ok=True)
        if not (kept := self.folder / "seed").exists():
            kept.write_text(str(secrets.randbelow(10**6) if self.seed is None else self.seed))
        if self.seed not in (None, int(kept.read_text())):
            raise SystemExit(f"{self.folder} has the seed {kept.read_text()}. Name another folder with --folder.")
        self.seed = int(kept.read_text())
        if DATA.is_dir() and not (self.folder / "data").exists():
            (self.folder / "data").symlink_to(DATA)

    def path(self, case: Case, size: str) -> Path:
        """Return the file of a case's results."""
        return self.folder / "results" / f"{case.name}-{size}.json"

    def load(self, case: Case, size: str) -> Record:
        """Return what each side has measured. A side that did not run has a ``note`` in place of timings."""
        path = self.path(case, size)
        return json.loads(path.read_text()) if path.exists() else {}

    def runs(self, cases: Sequence[Case]) -> list[tuple[Case, str]]:
        """Return each case with each of the chosen sizes that it has."""
        return [(case, size) for case in cases for size in sizes_of(case) if size in self.sizes]

    def prepare(self, case: Case, size: str) -> None:
        """Make a case's inputs."""
        for name in inputs_of(case) if DATA.is_dir() or not is_real(case) else ():
            if not INPUTS[name].served:
                with self._input(name, size):
                    pass

    def run(self, case: Case, size: str) -> None:
        """Measure the sides that are not yet measured, one after the other."""
        record, work, others = self.load(case, size), f"work/{case.name}-{size}", peers_of(case, size)
        sides = {COMMAND: case.command, PYTHON: case.call} | {peer.name: peer for peer in others}
        wanted = {name: side for name, side in sides.items() if side and "cold" not in record.get(name, {})}
        compared = {name for peer in others for basis in peer.bases for name in (peer.name, our_side(case, basis))}
        with ExitStack() as stack:
            places = None
            for name, side in wanted.items():
                slow = name not in compared and record.get(COMMAND, {}).get("cold", [0])[0] > self.patience
                if note := "not run" if slow else self._obstacle(case, side):
                    record[name] = {"note": note}
                else:
                    places = places or {one: stack.enter_context(self._input(one, size)) for one in inputs_of(case)}
                    runs = RUNS if name in compared and size != TINY else 1
                    record[name] = self._measure(side, places | {"data": "data", "out": f"{work}/{name}"}, runs)
                    record.pop("check", None)
                _say(f"{case.name}, {size}, {name}: {record[name].get('note') or _brief(record[name])}")
                self.path(case, size).write_text(json.dumps(record, indent=1))
            if case.check and places is not None and "cold" in record.get(case.peers[0].name, {}):
                record["check"] = self._check(case, work, places)
                self.path(case, size).write_text(json.dumps(record, indent=1))

    @contextmanager
    def _input(self, name: str, size: str) -> Iterator[str]:
        """Give an input's folder. Its maker has ended by then, or serves it until the block ends."""
        count = INPUTS[name].count(size)
        folder, done = f"inputs/{name}-{count}", self.folder / f"inputs/{name}-{count}.done"
        if done.exists():
            yield folder
            return
        _say(f"Making {folder}")
        _empty(self.folder / folder)
        command = [sys.executable, "-m", "benchmarks.inputs", name, folder, str(count), str(self.seed)]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        with subprocess.Popen(command, cwd=self.folder, env=peers.environment(), **pipes) as maker:
            if not maker.stdout.readline():
                if maker.wait():
                    raise SystemExit(f"{folder} could not be made.")
                done.touch()
            yield folder

    def _obstacle(self, case: Case, side: str | Call | Peer) -> str | None:
        if is_real(case) and not DATA.is_dir():
            return "not run: no real data"
        if isinstance(side, Peer):
            if not self.with_peers:
                return "not run"
            if missing := [name for name in (side.name, *side.needs) if peers.version(name) is None]:
                return f"not run: no {missing[0]}"
        return None

    def _measure(self, side: str | Call | Peer, places: dict[str, str], runs: int) -> Record:
        peer, out = side if isinstance(side, Peer) else None, self.folder / places["out"]
        job, start = (peer.run, peers.launcher(peer.name)) if peer else (side, [])
        _empty(out)

        def timed(*command: str) -> Any:
            _empty(out)
            with out.with_suffix(".log").open("w") as log:
                return time_command(
                    [*start, *command], cwd=self.folder, env=peers.environment(), stdout=log, stderr=log
                )

        def attempt() -> Record:
            if isinstance(job, str):
                return {"cold": steady(lambda: timed("sh", "-c", Template(job).safe_substitute(places)))}
            texts = {name: Template(text).safe_substitute(places) for name, text in vars(job).items()}
            texts |= {"out": places["out"], "warm": not peer or "warm" in peer.bases, "started": time.time()}
            timed("python", "-m", "benchmarks.timing", json.dumps(texts))
            return json.loads(out.with_suffix(".json").read_text())

        try:
            compiled = _compiled()
            attempts = [attempt() for _ in range(runs)]
            if not peer and TINY not in self.sizes and _compiled() != compiled:  # That happens once after installing.
                attempts[0] = attempt()
        except subprocess.CalledProcessError:
            return {"note": f"failed: see {places['out']}.log"}
        finally:
            for earlier in out.parent.glob(f"{out.name}-[0-9]*"):
                shutil.rmtree(earlier)
        timings = {basis: median([one[basis] for one in attempts]) for basis in attempts[0]}
        return timings | {"version": peers.version(peer.name) if peer else _commit()}

    def _check(self, case: Case, work: str, places: dict[str, str]) -> str:
        folders = [f"{work}/{COMMAND if case.command else PYTHON}", f"{work}/{case.peers[0].name}", *places.values()]
        command = [sys.executable, "-m", "benchmarks.checks", case.check, *folders]
        done = subprocess.run(command, cwd=self.folder, env=peers.environment(), stdout=subprocess.PIPE, text=True)
        return "failed" if done.returncode else done.stdout.strip()


def machine() -> str:
    """Describe the hardware."""
    info = Path("/proc/cpuinfo")
    names = [line for line in info.read_text().splitlines() if line.startswith("model name")] if info.exists() else []
    memory = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") / 2**30
    processor = names[0].partition(": ")[2] if names else platform.machine()
    return f"{os.cpu_count()} cores of {processor}, {memory:.0f} GB, Python {platform.python_version()}"


def _commit() -> str:
    return subprocess.getoutput(f"git -C '{ROOT}' rev-parse --short HEAD 2> /dev/null")


def _compiled() -> list[float]:
    """Return when each of numba's cached functions was compiled."""
    return [path.stat().st_mtime for path in sorted((ROOT / "omics").rglob("*.nbi"))]


def _empty(folder: Path) -> None:
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)


def _brief(timings: Record) -> str:
    wall, cpu, mb = timings["cold"]
    return f"{wall:.2f} s, {cpu:.2f} s CPU, {mb:,.0f} MB"


def _say(message: str) -> None:
    print(message, file=sys.stderr, flush=True)
