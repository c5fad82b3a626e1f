"""VarScan 2, fed by samtools: ``somatic``, ``processSomatic`` and ``copynumber``. For non-commercial use only."""

import re
import shutil
import threading
from collections import Counter
from collections.abc import Iterator
from dataclasses import asdict, dataclass, replace
from itertools import groupby
from pathlib import Path

import numpy as np
import pandas as pd

from omics.clonality.copy_number.seqz import make_profile, sum_bins
from omics.clonality.reads.alignments import Pair
from omics.clonality.reads.calling import count_threads
from omics.clonality.reads.calls import SomaticCalls
from omics.clonality.reads.pairing import check_reference
from omics.clonality.reads.regions import Region
from omics.clonality.reads.somatic import ADDED_RULES, PASS, CallSettings, judge_sites
from omics.core.parallel import in_threads
from omics.errors import InputError, ToolError
from omics.io.tables.fields import Fields
from omics.io.tables.reader import read_table
from wrappers.process import DEFAULT_TIME_LIMIT, Launcher, Tool, last_lines, workspace

_BYTES_A_BATCH = 128 * 2**20
_PILEUP = "pair.mpileup"
_SITE = ["chrom", "pos", "ref", "alt"]
_COUNTS = {
    "ref_forward": "tumor_reads1_plus",
    "ref_reverse": "tumor_reads1_minus",
    "alt_forward": "tumor_reads2_plus",
    "alt_reverse": "tumor_reads2_minus",
    "normal_ref_counts": "normal_reads1",
    "normal_alt_counts": "normal_reads2",
}
_P_VALUE = 0.05  # For calling a variant in one sample.
VARSCAN = Tool(
    "varscan",
    remedy="Install 'varscan' from Debian's non-free component. It is free for non-commercial use only.",
    version_arguments=(),
    version_pattern=r"VarScan v(\d+(?:\.\d+)+)",
)
SAMTOOLS = Tool("samtools", remedy="Install Debian's 'samtools'.", version_pattern=r"samtools (\d+(?:\.\d+)+)")


@dataclass(frozen=True)
class VarScan:
    """VarScan as the ``engine`` of `call_somatic`. Pileups are written beside ``log`` a few regions at a time.

    ``launcher`` is the prefix of VarScan's and samtools' commands, and ``time_limit`` the seconds that each may take.
    """

    log: Path
    launcher: Launcher = ()
    time_limit: float = DEFAULT_TIME_LIMIT

    def __call__(
        self, pair: Pair, regions: list[Region], rules: CallSettings, cores: int | None
    ) -> tuple[list[SomaticCalls], dict[str, object]]:
        """Call the regions, without the rules that need more than VarScan prints."""
        rules = replace(rules, artefact_filters=False, join_adjacent=False, tumor_in_normal=0)
        require_same_names(pair)
        stop, lock = threading.Event(), threading.Lock()
        tools = [replace(t, launcher=self.launcher, time_limit=self.time_limit, stop=stop) for t in (VARSCAN, SAMTOOLS)]
        versions = {tool.executable: tool.version() for tool in tools}
        self.log.parent.mkdir(parents=True, exist_ok=True)
        self.log.write_text("".join(f"{name} {version}\n" for name, version in versions.items()))

        def call_batch(batch: list[Region]) -> list[SomaticCalls]:
            with workspace(self.log) as name:
                try:
                    has_reads = _write_pileup(tools[1], pair, batch, rules, Path(name))
                    return _call_pileup(tools[0], pair, batch, rules, Path(name)) if has_reads else []
                finally:
                    with lock, self.log.open("ab") as file:
                        file.writelines(path.read_bytes() for path in Path(name).glob("log"))

        batch_of = iter(np.cumsum([region.size for region in regions]) // _BYTES_A_BATCH)
        batches = [list(batch) for _, batch in groupby(regions, lambda _: next(batch_of))]
        results = in_threads(call_batch, batches, count_threads(cores, len(batches)), "Running VarScan", stop)
        about: dict[str, object] = {"engine": "varscan", "versions": versions, "settings": asdict(rules)}
        return [piece for pieces in results for piece in pieces], about


def read_varscan_profile(snp: str | Path, copynumber: str | Path) -> pd.DataFrame:
    """Turn VarScan's whole ``.snp`` file and its ``.copynumber`` file into a profile for copy number."""
    sites, bins = _read_sites(snp), _read_bins(copynumber)
    if (sites["status"] == "Somatic").all():
        raise InputError(f"{snp} has no germline site. Give VarScan's whole .snp file, not its Somatic part.")
    profiles = [make_profile(sites[sites["chrom"] == chrom], rows) for chrom, rows in bins.groupby("chrom", sort=False)]
    if not profiles:
        raise InputError(f"{copynumber} has no rows: the normal covers no position deeply enough.")
    return pd.concat([profile.sort_values(["pos", "reads"]) for profile in profiles], ignore_index=True)


def require_same_names(pair: Pair) -> None:
    """Raise unless samtools can match the files' sequences, which it does by exact name and order."""
    with pair.open() as files:
        same_order = files.normal.references == files.tumor.references
    renamed = next((contig for contig in pair.contigs(warn=False) if contig.tumor_name != contig.name), None)
    if renamed or not same_order:
        cause = f"'{renamed.tumor_name}' is '{renamed.name}' in the reference" if renamed else "their headers differ"
        raise InputError(
            f"samtools cannot match the sequences of {pair.normal} and {pair.tumor}: {cause}. "
            "Use the built-in engine, which can, or rename them with `samtools reheader`."
        )


def _call_pileup(
    tool: Tool, pair: Pair, regions: list[Region], rules: CallSettings, folder: Path
) -> list[SomaticCalls]:
    def varscan(*arguments: object, closing: str, **values: object) -> str:
        # Debian's start script splits its arguments at spaces, so VarScan sees only plain names in its own folder.
        flags = [word for name, value in values.items() for word in ("--" + name.replace("_", "-"), value)]
        printed = tool.run(*arguments, *flags, log=folder / "log", cwd=folder, env={"LC_ALL": "C"})
        if closing not in printed or re.search("exception|error", printed, re.IGNORECASE):
            raise ToolError(
                f"VarScan {arguments[0]} stopped early, although its exit code is 0:\n{last_lines(printed)}"
            )
        return printed

    printed = varscan(
        *("somatic", _PILEUP, "out"),
        mpileup=1,
        min_coverage=_min_coverage(rules),
        min_avg_qual=rules.min_base_quality,
        min_var_freq=rules.min_variant_frequency,
        p_value=_P_VALUE,
        somatic_p_value=rules.somatic_p,
        strand_filter=0,  # It is on by default, and would drop rows without a trace.
        closing="were called Variant",
    )
    for name in ("out.snp", "out.indel"):
        limits = {"min_tumor_freq": rules.min_tumor_frequency, "max_normal_freq": rules.max_normal_frequency}
        varscan("processSomatic", name, **limits, p_value=rules.confident_p, closing="were LOH")
    varscan("copynumber", _PILEUP, "out", mpileup=1, closing="good copynumber segments")
    sites, confident = (
        pd.concat([_read_sites(folder / f"out.{kind}{suffix}") for kind in ("snp", "indel")], ignore_index=True)
        for suffix in ("", ".Somatic.hc")
    )
    known = sites["ref"].str[:1].isin([*"ACGT"])
    compared = sum(map(int, re.findall(r"(\d+) had sufficient coverage for comparison", printed)))
    unknown = int((~known).sum())
    tally = Counter(bases=compared - unknown, mismatches=int(known.sum()), unknown_bases=unknown)
    check_reference(tally, pair.reference)
    return list(_by_sequence(sites, confident, _read_bins(folder / "out.copynumber"), rules, regions, tally))


def _by_sequence(
    sites: pd.DataFrame,
    confident: pd.DataFrame,
    bins: pd.DataFrame,
    rules: CallSettings,
    regions: list[Region],
    tally: Counter[str],
) -> Iterator[SomaticCalls]:
    """Yield each sequence's calls. VarScan decides what is confident; our rules name the reasons, and add theirs."""
    # VarScan prints neither the reads of third alleles nor the depths, which it has held to one common minimum.
    total, normal = sites[[*_COUNTS][:4]].sum(axis=1), sites[[*_COUNTS][4:]].sum(axis=1)
    least = _min_coverage(rules)
    sites = sites.assign(total=total, depth=total.clip(least), normal_depth=normal.clip(least))
    judged = judge_sites(sites, rules)
    chosen = pd.MultiIndex.from_frame(judged[_SITE]).isin([*confident[_SITE].itertuples(index=False, name=None)])
    judged.loc[chosen & ~judged["filter"].isin(["low_depth", *ADDED_RULES]), "filter"] = PASS
    judged.loc[~chosen & (judged["filter"] == PASS), "filter"] = "not_significant"
    for number, chrom in enumerate(dict.fromkeys(region.contig.name for region in regions)):
        own_sites, own_judged, own_bins = (table[table["chrom"] == chrom] for table in (sites, judged, bins))
        yield SomaticCalls.from_sites(own_sites, own_judged, own_bins, Counter() if number else tally, rules)


def _min_coverage(rules: CallSettings) -> int:
    return min(rules.min_normal_depth, rules.min_tumor_depth)


def _write_pileup(samtools: Tool, pair: Pair, regions: list[Region], rules: CallSettings, folder: Path) -> bool:
    """Pile up the regions in one file. Returns whether it has any line: VarScan waits 500 s for missing input."""
    bed, piece = folder / "targets.bed", folder / "region.mpileup"
    with (folder / _PILEUP).open("wb") as pileup:
        for region in regions:
            name, first, last = region.contig.name, region.targets[0, 0] + 1, region.targets[-1, 1]
            bed.write_text("".join(f"{name}\t{start}\t{end}\n" for start, end in region.targets))
            printed = samtools.run(
                *("mpileup", "-B", "-q", rules.min_mapping_quality),
                *("-f", pair.reference, "-r", f"{name}:{first}-{last}", *(["-l", bed] * (len(region.targets) > 1))),
                *("-o", piece, pair.normal, pair.tumor),
                log=folder / "log",
            )
            if "[E::" in printed:
                raise ToolError(f"samtools could not read {pair.normal} and {pair.tumor}:\n{last_lines(printed)}")
            with piece.open("rb") as lines:
                shutil.copyfileobj(lines, pileup)
        return pileup.tell() > 0


def _read_sites(path: str | Path) -> pd.DataFrame:
    """Read a ``.snp`` or ``.indel`` file as a table of sites, with alleles as in VCF."""
    fields = Fields(read_table(path, text=True, allow_empty=True), path)
    for name in ("var", "somatic_status"):
        fields.require(name)
    ref, change = fields.text("ref", required=True), fields.text("var").fillna("").map(lambda text: text.split("/")[0])
    pairs = [
        (base + text[1:], base) if text[:1] == "-" else (base, text.replace("+", base))
        for base, text in zip(ref, change, strict=True)
    ]
    numbers = {"pos": "position", **_COUNTS}
    return pd.DataFrame(pairs, columns=["ref", "alt"], dtype=object).assign(
        chrom=fields.text("chrom", required=True),
        status=fields.text("somatic_status"),
        **{ours: fields.number(theirs, required=True, count=True).astype(np.int64) for ours, theirs in numbers.items()},
    )


def _read_bins(path: str | Path) -> pd.DataFrame:
    fields = Fields(read_table(path, text=lambda name: name == "chrom", allow_empty=True), path)
    names = ("chr_start", "chr_stop", "num_positions", "normal_depth", "tumor_depth", "gc_content")
    start, stop, positions, normal, tumor, gc = (fields.number(name, required=True).to_numpy() for name in names)
    chrom = fields.text("chrom", required=True).to_numpy()
    bins = sum_bins(chrom, (start + stop) // 2, normal, tumor, gc / 100, positions)
    return bins[bins["normal"] > 0]
