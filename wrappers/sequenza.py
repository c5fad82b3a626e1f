"""Sequenza 3: ``sequenza-utils``, which turns BAM files into a seqz file, and the R package, which fits it."""

import gzip
import logging
import re
import shutil
import tempfile
import threading
import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from omics.clonality.copy_number.fit import SEGMENT_COLUMNS, CopyNumber, too_small
from omics.clonality.copy_number.genome import Genome
from omics.clonality.reads.alignments import Pair, chromosomes
from omics.clonality.reads.calling import count_threads
from omics.core.builds import plain_chromosomes
from omics.core.outputs import atomic_file
from omics.core.parallel import in_threads
from omics.errors import InputError, ToolError
from wrappers.process import DEFAULT_TIME_LIMIT, Launcher, Tool, last_lines, workspace
from wrappers.r.session import RSession, RWarning
from wrappers.varscan import require_same_names

logger = logging.getLogger(__name__)

R_REMEDY = "Install the R packages sequenza 3.0.0, copynumber and iotools 0.3-2, in an R that has rpy2."
_BUFFER = {"VROOM_CONNECTION_SIZE": "100000000"}  # With readr 2's default, even Sequenza's own example fails.


@dataclass(frozen=True)
class SequenzaSettings:
    """How to run Sequenza. The defaults are the paper's.

    Attributes
    ----------
    mutation_frequency, type_frequency
        The least frequency of a mutation, and its least share of the non-reference reads. They shape only
        Sequenza's own table of mutations.
    window
        Bases in a window of GC content, and in a bin of the seqz file.
    purity_step, ploidy_step
        The spacing of the grid of solutions. The time that the fit takes is inverse to their product.
    launcher, utils_launcher
        The prefixes that reach R with its ``python3`` and rpy2, and ``sequenza-utils`` with samtools.
    """

    mutation_frequency: float = 0.05
    type_frequency: float = 0.6
    window: int = 50
    purity_step: float = 0.01
    ploidy_step: float = 0.1
    launcher: Launcher = ()
    utils_launcher: Launcher = ()
    time_limit: float = DEFAULT_TIME_LIMIT

    def tool(self) -> Tool:
        """Return ``sequenza-utils``."""
        remedy = "Run `pip install sequenza-utils` in Python 3.10 or older: it crashes from 3.11 on."
        return Tool("sequenza-utils", self.utils_launcher, self.time_limit, remedy, ("-h",), r"version (\d+(?:\.\d+)+)")

    def utils_version(self) -> str:
        """Return the version of ``sequenza-utils``. In too new a Python it prints that, but no subcommand starts."""
        replace(self.tool(), version_arguments=("gc_wiggle", "-h"), version_pattern="(WINDOW)").version()
        return self.tool().version()

    def r_version(self) -> str:
        """Return the version of the R package. Raises `ToolError`, with the remedy, if it is missing."""
        with RSession(launcher=self.launcher) as session:
            return _require_package(session)


def make_seqz(
    files: Sequence[str | Path],
    out: Path,
    *,
    log: Path,
    settings: SequenzaSettings | None = None,
    cores: int | None = None,
) -> str:
    """Write the binned seqz file of a normal, a tumour and their reference. Returns the version of the tool."""
    pair, options = Pair.of(*files), settings or SequenzaSettings()
    tool = replace(options.tool(), stop=threading.Event())
    names = [contig.name for contig in chromosomes(pair.contigs())]
    require_same_names(pair)
    with pair.open() as opened:
        if opened.normal.is_cram or opened.tumor.is_cram:  # samtools would then look for it on a remote host.
            raise InputError("sequenza-utils reads CRAM files without their reference. Give BAM files, or a seqz file.")
    version = options.utils_version()
    with workspace(log) as scratch:
        folder = Path(scratch)
        gc = folder / "gc.wig.gz"

        def convert(number: int) -> Path:
            full, binned, own_log = (folder / f"{number}.{suffix}" for suffix in ("full.seqz", "seqz", "log"))
            inputs = ("-n", pair.normal, "-t", pair.tumor, "-F", pair.reference, "-gc", gc, "-C", names[number])
            printed = tool.run("bam2seqz", *inputs, "-o", full, log=own_log)
            if "[E::" in printed:  # It ignores the exit code of samtools.
                raise ToolError(f"samtools could not read {pair.normal} and {pair.tumor}:\n{last_lines(printed)}")
            with full.open("rb") as file:
                has_rows = bool(file.readline() and file.readline())
            if not has_rows:
                return full
            tool.run("seqz_binning", "-s", full, "-w", options.window, "-o", binned, log=own_log)
            full.unlink()
            return binned

        try:
            tool.run("gc_wiggle", "-w", options.window, "-f", pair.reference, "-o", gc, log=log)
            pieces = in_threads(
                convert, range(len(names)), count_threads(cores, len(names)), "Running bam2seqz", tool.stop
            )
            with atomic_file(out) as partial, gzip.open(partial, "wb", 2) as joined:
                for number, piece in enumerate(pieces):
                    with piece.open("rb") as rows:
                        header = rows.readline()
                        joined.write(b"" if number else header)
                        shutil.copyfileobj(rows, joined)
        finally:
            with log.open("ab") as file:
                file.writelines(path.read_bytes() for path in sorted(folder.glob("*.log")))
    return version


def run_sequenza(
    seqz: Path,
    genome: Genome,
    folder: Path,
    *,
    log: Path,
    settings: SequenzaSettings | None = None,
    preset: str = "paper",
    cores: int | None = None,
) -> tuple[CopyNumber, str]:
    """Fit a seqz file with the R package, which writes its own tables and plots in ``folder``.

    ``genome`` is the survey of that file, and ``preset`` chooses the ploidy, as in `fit_copy_number`. Returns the
    result and Sequenza's version.
    """
    options, names = settings or SequenzaSettings(), genome.profile["chrom"].unique().tolist()
    build = genome.build.name if genome.build else "hg19"
    spelt = dict(zip(plain_chromosomes(pd.Series(names)), names, strict=True))
    start = log.stat().st_size if log.exists() else 0
    with (
        tempfile.TemporaryDirectory() as scratch,
        RSession(launcher=options.launcher, environment=_BUFFER, log=log) as session,
        warnings.catch_warnings(action="ignore", category=RWarning),
    ):
        version = _require_package(session)
        if unfitted := too_small(genome):
            return unfitted, version
        link = Path(scratch, "sample" + "".join(seqz.suffixes[-1:]))  # Away from any index, which may be stale.
        link.symlink_to(seqz.absolute())
        reply = session.call(
            Path(__file__).with_suffix(".R").read_text(encoding="utf-8"),
            *(
                str(link),
                str(folder.absolute()),
                names,
                spelt.get("X", "X"),
                spelt.get("Y", "Y"),
                genome.sex != "male",
                build,
            ),
            *(options.mutation_frequency, options.type_frequency),
            np.arange(0.1, 1.0001, options.purity_step).round(6),
            np.arange(1, 7.0001, options.ploidy_step).round(6),
            count_threads(cores, 64),
            timeout=options.time_limit,
        )
    printed = log.read_bytes()[start:].decode(errors="replace")
    if re.search(r"\bError (in|:) ", printed):  # R names no call if the error was raised without one.
        raise ToolError(f"Sequenza could not segment a chromosome, and went on as if it had:\n{last_lines(printed)}")
    if reply["assembly"] != build:
        logger.info("R's copynumber does not know %s, so chromosome arms were split at hg19's centromeres.", build)
    if not reply["fitted"]:
        return CopyNumber(
            "not_fitted", "Sequenza needs a segment of 3 Mb with heterozygous sites, and has none."
        ), version
    return read_sequenza(folder, "sample", male=genome.sex == "male", preset=preset), version


def read_sequenza(folder: Path, sample: str, *, male: bool = False, preset: str = "paper") -> CopyNumber:
    """Read the tables that ``sequenza.results`` wrote for a sample."""

    def read(name: str) -> pd.DataFrame:
        path = folder / f"{sample}_{name}.txt"
        if not path.is_file():
            raise InputError(f"There is no file {path}, which Sequenza writes.")
        return pd.read_csv(path, sep="\t", dtype={"chromosome": str})

    names = ("chromosome", "start.pos", "end.pos", "A", "B", "CNt", "CNn", "depth.ratio", "Bf", "N.BAF")
    segments = read("segments").reindex(columns=names).set_axis(SEGMENT_COLUMNS, axis=1)
    single = plain_chromosomes(segments["chrom"]).isin(["X", "Y"]) & male
    segments = segments.assign(
        major_cn=segments["major_cn"].mask(single, segments["total_cn"]).astype("Int64"),
        minor_cn=segments["minor_cn"].mask(single, 0).astype("Int64"),
        normal_cn=np.where(single, 1, 2),
    )
    (low, purity, high), (_, ploidy, _), (_, mean_copies, _) = read("confints_CP").to_numpy().T
    solutions = read("alternative_solutions").set_axis(["purity", "ploidy", "probability"], axis=1)
    solutions.loc[0, ["purity", "ploidy"]] = purity, ploidy if preset == "paper" else mean_copies
    solutions["probability"] /= solutions["probability"].sum()
    return CopyNumber.from_solutions(solutions.round(4), segments.round(3), (low, high))


def _require_package(session: RSession) -> str:
    version = session.version("sequenza")
    if version is None:
        raise ToolError(f"The R package 'sequenza' was not found. {R_REMEDY}")
    return version
