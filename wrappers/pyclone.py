"""PyClone and PyClone-VI as prevalence engines."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from omics.clonality.prevalence.inference import KEY, Prevalence, ReadCounts
from omics.errors import InputError, ToolError
from omics.io.tables.reader import read_table
from wrappers.process import DEFAULT_TIME_LIMIT, Launcher, Tool, workspace


@dataclass(frozen=True)
class PyCloneSettings:
    """Settings of PyClone 0.13. The paper states none, so these are the tool's own, with a burn-in.

    Attributes
    ----------
    iterations, burn_in
        Steps of the sampler, and how many of the first are discarded. The tool itself would discard none.
    max_clusters
        The most clusters tried for the table. Without a limit the tool tries one for every mutation.
    """

    iterations: int = 10_000
    burn_in: int = 1000
    max_clusters: int = 100
    seed: int = 0
    launcher: Launcher = ()
    time_limit: float = DEFAULT_TIME_LIMIT

    def __post_init__(self) -> None:
        if not 0 <= self.burn_in < self.iterations - 1:
            raise InputError(f"PyClone's burn-in of {self.burn_in} must be shorter than its {self.iterations} steps.")

    def tool(self) -> Tool:
        """Return the program."""
        remedy = (
            "PyClone (non-profit use only) needs Python 2.7: install it from github.com/Roth-Lab/pyclone in its own "
            "environment, and give a launcher such as 'conda run -n pyclone'. Pip's 'pyclone' is another program."
        )
        return Tool("PyClone", self.launcher, self.time_limit, remedy, version_pattern=r"PyClone-(\d+(?:\.\d+)+)")


@dataclass(frozen=True)
class PyCloneVISettings:
    """Settings of PyClone-VI. The tool's own defaults (binomial, 10 clusters, 1 restart) fit worse."""

    clusters: int = 40
    restarts: int = 10
    precision: float = 200.0
    seed: int = 0
    launcher: Launcher = ()
    time_limit: float = DEFAULT_TIME_LIMIT

    def tool(self) -> Tool:
        """Return the program."""
        remedy = (
            "Install PyClone-VI (GPL-3) from github.com/Roth-Lab/pyclone-vi, and if it has its own environment give a "
            "launcher such as 'conda run -n pyclone-vi'."
        )
        return Tool("pyclone-vi", self.launcher, self.time_limit, remedy, version_pattern=r"version (\d+(?:\.\d+)+)")


def run_pyclone(counts: ReadCounts, log: Path, settings: PyCloneSettings | None = None) -> Prevalence:
    """Estimate prevalence with PyClone.

    Parameters
    ----------
    counts, log, settings
        The result of `read_counts`; the log file, beside which the working files lie; and the tool's settings.

    Returns
    -------
    Prevalence

    Examples
    --------
    >>> from pathlib import Path
    >>> run_pyclone(read_counts("counts.tsv"), Path("pyclone.log")).clones  # doctest: +SKIP
    """
    settings = settings or PyCloneSettings()
    tool, counts = settings.tool(), _in_every_sample(counts)
    engine, table = f"PyClone {tool.version()}", _renamed(counts.table)
    if table.empty:
        return Prevalence.of_tool(table, counts, engine)
    contents = table.groupby("sample_id")["tumour_content"]
    if contents.nunique().max() > 1:
        raise InputError("PyClone takes one tumour content for each sample, and the table's varies within a sample.")
    samples = list(contents.groups)
    with workspace(log) as folder:
        # PyClone keeps paths as they were typed, so they are absolute.
        work, files = Path(folder), [Path(folder, f"{sample}.tsv") for sample in samples]
        for file, (_, rows) in zip(files, table.groupby("sample_id"), strict=True):
            rows.rename(columns={"alt_counts": "var_counts"}).to_csv(file, sep="\t", index=False)
        config = ("--config_file", work / "config.yaml")
        steps = [
            (
                *("setup_analysis", "--in_files", *files, "--samples", *samples, "--working_dir", work),
                *("--tumour_contents", *contents.first(), "--num_iters", settings.iterations),
            ),
            ("run_analysis", *config, "--seed", settings.seed),
            (
                *("build_table", *config, "--table_type", "loci", "--out_file", work / "loci.tsv"),
                *("--burnin", settings.burn_in, "--max_clusters", settings.max_clusters),
            ),
        ]
        is_single = table["mutation_id"].nunique() == 1  # PyClone samples one mutation, but cannot tabulate it.
        for step in steps[: 2 if is_single else 3]:
            tool.run(*step, log=log, env={"MPLBACKEND": "Agg"})
        found = _from_traces(work, table, settings) if is_single else _read(work / "loci.tsv", engine)
    return _result(found, table, counts, engine)


def run_pyclone_vi(counts: ReadCounts, log: Path, settings: PyCloneVISettings | None = None) -> Prevalence:
    """Estimate prevalence with PyClone-VI.

    Parameters
    ----------
    counts, log, settings
        As in `run_pyclone`.

    Returns
    -------
    Prevalence

    Examples
    --------
    >>> from pathlib import Path
    >>> run_pyclone_vi(read_counts("counts.tsv"), Path("pyclone-vi.log")).clones  # doctest: +SKIP
    """
    settings = settings or PyCloneVISettings()
    tool, counts = settings.tool(), _in_every_sample(counts)
    engine, table = f"PyClone-VI {tool.version()}", _renamed(counts.table)
    if table.empty:
        return Prevalence.of_tool(table, counts, engine)
    with workspace(log) as folder:
        source, fit, results = (Path(folder, name) for name in ("input.tsv", "fit.h5", "results.tsv"))
        table.to_csv(source, sep="\t", index=False)
        tool.run(
            *("fit", "-i", source, "-o", fit, "-d", "beta-binomial", "--precision", settings.precision),
            *("-c", settings.clusters, "-r", settings.restarts, "--seed", settings.seed),
            log=log,
        )
        tool.run("write-results-file", "-i", fit, "-o", results, log=log)
        return _result(_read(results, engine), table, counts, engine)


def _in_every_sample(counts: ReadCounts) -> ReadCounts:
    """Set aside the mutations that both tools would drop without a word."""
    seen = counts.table.groupby("mutation_id")["sample_id"].transform("size")
    return counts.without(seen < counts.table["sample_id"].nunique(), "not usable in every sample")


def _renamed(table: pd.DataFrame) -> pd.DataFrame:
    """Give mutations and samples plain names, since the tools put them into file names and YAML."""
    return table.assign(**{name: [f"{name[0]}{code}" for code in pd.factorize(table[name])[0]] for name in KEY})


def _read(path: Path, engine: str) -> pd.DataFrame:
    try:
        if path.suffix == ".bz2":  # A trace of one mutation: a bare column of numbers.
            return pd.DataFrame(np.loadtxt(path, skiprows=1, ndmin=2))
        return read_table(path)
    except (InputError, OSError, EOFError, ValueError) as error:
        raise ToolError(f"{engine} reported success, but left no readable {path.name}. See its log.") from error


def _from_traces(work: Path, table: pd.DataFrame, settings: PyCloneSettings) -> pd.DataFrame:
    files = (work / "trace" / f"{sample}.cellular_prevalence.tsv.bz2" for sample in table["sample_id"])
    traces = [_read(file, "PyClone").iloc[settings.burn_in :, 0] for file in files]
    return table[KEY].assign(
        cluster_id=0,
        cellular_prevalence=[trace.mean() for trace in traces],
        cellular_prevalence_std=[trace.std() for trace in traces],
    )


def _result(found: pd.DataFrame, table: pd.DataFrame, counts: ReadCounts, engine: str) -> Prevalence:
    """Check that the tool answered for every row, and give the rows their own names back."""
    needed = [*KEY, "cluster_id", "cellular_prevalence"]
    rows = table[KEY].merge(found, on=KEY, how="left") if set(needed) <= set(found) else None
    if rows is None or len(rows) != len(table) or rows[needed].isna().any(axis=None):
        raise ToolError(f"{engine} reported success, but its table lacks some of the {len(table)} rows. See its log.")
    rows[KEY] = counts.table[KEY].to_numpy()
    return Prevalence.of_tool(rows, counts, engine)
