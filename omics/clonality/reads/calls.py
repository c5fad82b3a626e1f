"""The result of somatic calling, whichever engine made it: built region by region, gathered, and saved."""

import json
import logging
import zipfile
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import pandas as pd

from omics.clonality.copy_number.seqz import make_profile
from omics.clonality.reads.pairing import check_reference, compare_genotypes, describe_mismatch
from omics.clonality.reads.somatic import ADDED_RULES, HOMOZYGOUS, PASS, REASONS, CallSettings, join_adjacent
from omics.core.builds import build_with_length
from omics.core.outputs import atomic_file
from omics.errors import InputError

logger = logging.getLogger(__name__)

_VCF_HEADER = """\
##fileformat=VCFv4.2
##source={source}
{contigs}##INFO=<ID=SOMATIC,Number=0,Type=Flag,Description="High-confidence somatic variant">
##INFO=<ID=SPV,Number=1,Type=Float,Description="Fisher's p-value of the tumour against the normal">
##FORMAT=<ID=GT,Number=1,Type=String,Description="Genotype">
##FORMAT=<ID=AD,Number=R,Type=Integer,Description="Reads of each allele">
##FORMAT=<ID=DP,Number=1,Type=Integer,Description="Reads of the two alleles">
##normal_sample=NORMAL
##tumor_sample=TUMOR
#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO\tFORMAT\tNORMAL\tTUMOR
"""


@dataclass(frozen=True)
class SomaticCalls:
    """Somatic calls on some or all regions of a pair.

    Attributes
    ----------
    candidates
        The calls, and the variants that narrowly failed, with ``filter``. Alleles are written as in VCF.
    profile
        Depth ratios and allele counts for copy number: see `omics.clonality.copy_number.seqz`.
    tally
        Counts of variants by their ``filter``, and those behind the checks of the reference and the pairing.
    about
        The engine, its version and settings, the files, and the sequences' lengths.
    parts
        Which parts of the genome this covers.
    """

    candidates: pd.DataFrame
    profile: pd.DataFrame
    tally: Counter[str]
    about: dict = field(default_factory=dict)
    parts: tuple[int, ...] = ()

    @classmethod
    def from_sites(
        cls, sites: pd.DataFrame, judged: pd.DataFrame, bins: pd.DataFrame, tally: Counter[str], settings: CallSettings
    ) -> "SomaticCalls":
        """Reduce the sites and bins of one sequence, and the verdicts on the tumour's variants, to what is kept."""
        tally = tally + compare_genotypes(sites) + Counter(judged["filter"].tolist())
        deep = sites["depth"] >= max(settings.min_tumor_depth, settings.min_normal_depth)
        shallow = deep & (sites["normal_depth"] < settings.min_normal_depth)
        tally.update(deep_in_tumor=int(deep.sum()), shallow_in_normal=int(shallow.sum()))
        # Inherited variants and scattered errors are far more numerous than near misses, and only counted.
        listed = (judged["alt_counts"] >= settings.min_alt_reads) | judged["filter"].isin(ADDED_RULES)
        listed &= ~judged["filter"].isin(["germline", "unknown_reference"])
        return cls(judged[listed], make_profile(sites, bins), tally)

    def without(self, known: Callable[[pd.DataFrame], np.ndarray], reason: str) -> "SomaticCalls":
        """Drop the calls that ``known`` picks out of a table, for a reason of `REASONS`."""
        candidates, tally = self.candidates.copy(), self.tally.copy()
        passed = candidates[candidates["filter"] == PASS]
        rows = passed.index[known(passed)]
        candidates.loc[rows, "filter"] = reason
        tally.update({PASS: -len(rows), reason: len(rows)})
        return replace(self, candidates=candidates, tally=tally)

    @property
    def somatic(self) -> pd.DataFrame:
        """The high-confidence calls."""
        calls = join_adjacent(self.candidates[self.candidates["filter"] == PASS])
        return calls.drop(columns=["filter", "joins_next"], errors="ignore")

    @property
    def filtered(self) -> pd.DataFrame:
        """The near misses, with the first reason that each was dropped for as ``filter``."""
        return self.candidates[self.candidates["filter"] != PASS].drop(columns="joins_next", errors="ignore")

    @property
    def dropped(self) -> pd.DataFrame:
        """How many of the tumour's variants were dropped, for each reason."""
        rows = [(reason, self.tally[reason], meaning) for reason, meaning in REASONS.items()]
        return pd.DataFrame(rows, columns=["reason", "variants", "meaning"])

    @property
    def build(self) -> str | None:
        """``hg19`` or ``hg38``, if the sequences have the lengths of either."""
        return next((build.name for contig in self.about["contigs"] if (build := build_with_length(*contig))), None)

    def check(self, *, allow_unmatched: bool = False) -> None:
        """Raise if parts or reads are missing, the reference does not fit, or the samples are not a pair."""
        if sorted(self.parts) != list(range(self.about["parts"])):
            raise InputError(f"The calls were split into {self.about['parts']} parts. Gather each of them once.")
        for sample, promised in self.about.get("indexed_reads", {}).items():
            if (found := self.tally[f"{sample}_reads"]) < 0.999 * promised:
                raise InputError(
                    f"{self.about[sample]} is truncated or damaged, or its index belongs to another file: the index "
                    f"lists {promised:,} reads, and {found:,} were found. Copy it again, or run `samtools index`."
                )
        check_reference(self.tally, self.about["reference"], final=True)
        if problem := describe_mismatch(self.tally):
            if not allow_unmatched:
                raise InputError(f"{problem} Check the two files. If this is intended, set `allow_unmatched`.")
            logger.warning(problem)
        if thinned := self.tally["thinned_reads"]:
            logger.warning("%d reads were left out where the depth passes about 20,000.", thinned)
        outcome = "" if self.tally[PASS] else "The tumour has no high-confidence somatic call. "
        if (shallow := self.tally["shallow_in_normal"]) > self.tally["deep_in_tumor"] / 2:
            logger.warning(
                "%sThe normal is too shallow: its depth is under %d at %d of the %d variant sites that the tumour "
                "covers, where no call can be made. Sequence it more deeply.",
                *(outcome, self.about["settings"]["min_normal_depth"], shallow, self.tally["deep_in_tumor"]),
            )
        elif outcome and len(self.candidates):
            logger.warning("%sIts near misses are mostly dropped as %s.", outcome, self.candidates["filter"].mode()[0])
        elif outcome:
            logger.warning("%sIt may hold few tumour cells.", outcome)

    def write_vcf(self, path: str | Path) -> None:
        """Write the high-confidence calls as VCF."""
        contigs = "".join(f"##contig=<ID={name},length={length}>\n" for name, length in self.about["contigs"])
        with atomic_file(path) as partial, partial.open("w", encoding="utf-8") as file:
            file.write(_VCF_HEADER.format(source=f"prognomics call, engine {self.about['engine']}", contigs=contigs))
            for row in self.somatic.itertuples():
                normal, tumor = (
                    f"{genotype}:{ref},{alt}:{ref + alt}"
                    for genotype, ref, alt in (
                        ("0/0", row.normal_ref_counts, row.normal_alt_counts),
                        ("1/1" if row.vaf >= HOMOZYGOUS else "0/1", row.ref_counts, row.alt_counts),
                    )
                )
                site = f"{row.chrom}\t{row.pos}\t.\t{row.ref}\t{row.alt}"
                file.write(f"{site}\t.\tPASS\tSOMATIC;SPV={row.p_value:.3g}\tGT:AD:DP\t{normal}\t{tumor}\n")

    def save(self, path: str | Path) -> None:
        """Save the calls of a part in one file, to be gathered later."""
        with atomic_file(path) as partial, zipfile.ZipFile(partial, "w") as archive:
            archive.writestr("part.json", json.dumps({"tally": self.tally, "about": self.about, "parts": self.parts}))
            for name in ("candidates", "profile"):
                with archive.open(name, "w", force_zip64=True) as file:
                    getattr(self, name).to_feather(file)

    @classmethod
    def load(cls, path: str | Path) -> "SomaticCalls":
        """Load what `save` wrote."""
        try:
            with zipfile.ZipFile(path) as archive:
                state = json.loads(archive.read("part.json"))
                tables = [pd.read_feather(archive.open(name)) for name in ("candidates", "profile")]
        except (zipfile.BadZipFile, KeyError):
            raise InputError(f"{path} is not a part of a somatic call, or is damaged. Call that part again.") from None
        return cls(tables[0], tables[1], Counter(state["tally"]), state["about"], tuple(state["parts"]))


def merge_calls(pieces: Iterable[SomaticCalls], about: dict | None = None, parts: tuple[int, ...] = ()) -> SomaticCalls:
    """Merge the calls of regions, described by ``about``, or of parts. The result does not depend on their order."""
    pieces = list(pieces)
    if about is None:
        if not pieces or any(piece.about != pieces[0].about for piece in pieces):
            raise InputError("These are not the parts of one call: their files or settings differ, or there are none.")
        about, parts = pieces[0].about, tuple(part for piece in pieces for part in piece.parts)
    order = pd.CategoricalDtype([name for name, _ in about["contigs"]])

    def stack(tables: list[pd.DataFrame], *keys: str) -> pd.DataFrame:
        table = pd.concat(
            [table for table in tables if len(table)]
            or [max([pd.DataFrame(columns=keys), *tables], key=lambda t: t.shape[1])]
        )
        return table.astype({"chrom": order}).sort_values(list(keys), ignore_index=True).astype({"chrom": object})

    tally = Counter[str]()
    for piece in pieces:
        tally.update(piece.tally)
    candidates = stack([piece.candidates for piece in pieces], "chrom", "pos")
    return SomaticCalls(
        candidates, stack([piece.profile for piece in pieces], "chrom", "pos", "reads"), tally, about, parts
    )
