"""The function that every job runs, and its arguments. Among them, a `Path` is a file that the job depends on.

Jobs run in the folder of results, so what they make has a relative path, and what the user gave an absolute one.
"""

import json
import math
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from importlib.metadata import version
from itertools import groupby
from pathlib import Path
from typing import Any

import pandas as pd

from omics.io.description import named_files
from omics.io.files import entries
from omics.io.flagged import read_identifiers
from omics.io.folder import DESCRIPTION
from omics.io.tables.reader import read_table
from pipelines.workflow.settings import Settings, Step
from pipelines.workflow.sheet import Tumour, folder_name, read_sheet

Arguments = dict[str, Any]
Job = tuple[str, Arguments]
"""A function's name, as ``module:function``, and its arguments."""

FAILED = Path("failed.tsv")
_REGION_BYTES, _MOST_REGIONS = 4 * 10**9, 24
_READS, _STEPS = "pipelines.reads:", "pipelines.workflow.steps:"
_VERSION = version("prognomics")


@dataclass(frozen=True, eq=False)
class Plan:
    """What a run does.

    Attributes
    ----------
    tumours
        The tumours of the sheet that are to be processed, by the names of their folders.
    skipped
        The rows of ``failed.tsv`` for those who are left out because they failed.
    """

    settings: Settings
    tumours: dict[str, Tumour]
    skipped: pd.DataFrame

    @classmethod
    def of(cls, settings: Settings) -> "Plan":
        """Read the sheet, and set aside the patients who are excluded or skipped."""
        excluded = set() if settings.exclude is None else set(read_identifiers(settings.exclude))
        tumours = [] if settings.samples is None else read_sheet(settings.samples, without=excluded)
        skipped = pd.DataFrame(columns=["patient", "step", "reason", "log"])
        if settings.skip_failed and (settings.out / FAILED).is_file():
            listed = read_table(settings.out / FAILED, text=True)
            skipped = listed[listed["patient"].isin([tumour.patient for tumour in tumours])]
        gone = set(skipped["patient"])
        return cls(settings, {tumour.folder: tumour for tumour in tumours if tumour.patient not in gone}, skipped)

    @cached_property
    def patients(self) -> dict[str, list[Tumour]]:
        """Each patient's tumours, by the name of the patient's folder."""
        return {folder_name(name): [*own] for name, own in groupby(self.tumours.values(), lambda one: one.patient)}

    def inputs(self, step: str) -> Callable[[Any], list[str]]:
        """Return the input function of a step's rule."""
        return lambda wildcards: [*map(str, _files(self._job(step, wildcards)[1]))]

    def task(self, step: str) -> Callable[[Any], str]:
        """Return the function that gives a job its arguments, as JSON. The job runs again whenever they change."""

        def text(wildcards: Any) -> str:
            function, arguments = self._job(step, wildcards)
            # Sizes show a replaced file even if it kept an old date, as copies often do.
            sizes = sum(path.stat().st_size for path in _files(arguments) if path.is_absolute())
            arguments.pop("depends_on", None)
            return json.dumps({"run": function, "with": arguments, "version": _VERSION, "bytes": sizes}, default=str)

        return text

    def given_files(self) -> set[Path]:
        """Return all the files of the user's that jobs read."""
        named = [self.settings.model_dump(exclude={"out"}), *map(vars, self.tumours.values())]
        return {*_files(named), *self.cohort_files}

    @cached_property
    def cohort_files(self) -> list[Path]:
        """The files that the cohort is read from. Results, reads and the sheet may lie among them."""
        own = {self.settings.out, self.settings.samples, *_files([*map(vars, self.tumours.values())])}
        return sorted(set(_cohort_files(self.settings.cohort, {path.resolve() for path in own if path})))

    def call_region(self, tumour: Tumour, region: int) -> Job:
        """Call somatic variants in one part of the genome."""
        out, parts = f"patients/{tumour.folder}/regions/{region}.part", self._regions(tumour)
        return _READS + "call_part", {"out": out, "part": region, "parts": parts, **self._reads(tumour)}

    def call(self, tumour: Tumour) -> Job:
        """Call somatic variants, or gather those of the regions."""
        common = {"out": f"patients/{tumour.folder}/calls", "allow_unmatched": self.settings.call.allow_unmatched}
        if (regions := self._regions(tumour)) == 1:
            return _READS + "call", common | self._reads(tumour)
        parts = [_made(tumour, f"regions/{region}.part") for region in range(regions)]
        return _READS + "gather_calls", common | {"parts": parts}

    def read_variants(self, tumour: Tumour) -> Job:
        """Take a tumour's calls from a VCF or MAF."""
        return _STEPS + "read_variants", {
            "out": f"patients/{tumour.folder}/variants",
            "variants": tumour.variants,
            "needs_genes": self.settings.genes is None,
            "accepted": self.settings.accept_filters or [],
            "owner": self._owner(tumour, *tumour.variants),
        }

    def copy_number(self, tumour: Tumour) -> Job:
        """Estimate purity and segments, or take those that the sheet gives."""
        common: Arguments = {"out": f"patients/{tumour.folder}/copy_number", "purity": tumour.purity}
        common["owner"] = self._owner(tumour, tumour.purity, tumour.segments)
        if tumour.segments or not tumour.tumor:
            return _STEPS + "take_copy_number", common | {"segments": tumour.segments}
        calls = {"seqz": _made(tumour, "calls/sample.seqz.gz"), "record": _made(tumour, "calls/call.json")}
        fit = {"sex": tumour.sex, "preset": self.settings.preset, **_engine(self.settings.copy_number)}
        return _STEPS + "fit_copy_number", common | calls | fit

    def prevalence(self, tumours: list[Tumour]) -> Job:
        """Estimate the cellular prevalence of each call, in all of a patient's tumours together."""
        step = self.settings.prevalence
        return _STEPS + "prevalence", {
            "out": f"patients/{folder_name(tumours[0].patient)}/prevalence",
            "tumours": {tumour.name: _tables(tumour) for tumour in tumours},
            "male": any(tumour.sex == "male" for tumour in tumours),
            **_engine(step),
            "seed": 0 if step.engine == "builtin" else self.settings.seed,
        }

    def annotate(self, tumour: Tumour) -> Job:
        """Find the gene and consequence of each call."""
        out = f"patients/{tumour.folder}/annotation/annotation.tsv"
        files = {"variants": _somatic(tumour), "genes": self.settings.genes, "reference": self.settings.reference}
        return "pipelines.clonality:annotate", {"out": out, **files, **_engine(self.settings.annotate)}

    def gather(self) -> Job:
        """Put all patients' tables together."""
        tables: dict[str, list[Arguments]] = {}
        for tumour in self.tumours.values():
            joint = Path("patients", folder_name(tumour.patient), "prevalence")
            files = {"prevalence": joint / "prevalence.tsv", "counts": joint / "counts.tsv", **_tables(tumour)}
            files |= {"annotation": _made(tumour, "annotation/annotation.tsv")} if self.settings.genes else {}
            kind = tumour.sample_type or tumour.name.partition("_vs_")[0]
            tables.setdefault(tumour.patient, []).append({"name": tumour.name, "kind": kind, "files": files})
        return _STEPS + "gather", {"out": "gathered", "patients": tables, "base": str(self.settings.cohort)}

    def analyse(self) -> Job:
        """Find drivers and subtypes, validate the prognosis, and write the report."""
        settings = self.settings
        gathered = [Path("gathered", DESCRIPTION), Path("gathered", "mutations.tsv")] if settings.samples else []
        run = settings.analysis.model_dump() | {"preset": settings.preset, "seed": settings.seed}
        return _STEPS + "analyse", {
            "cohort": str(gathered[0] if gathered else settings.cohort),
            "depends_on": [*gathered, *self.cohort_files],
            "exclude": settings.exclude,
            "keep_flagged": run.pop("keep_flagged"),
            "accepted": settings.accept_filters or [],
            "failed": dict(zip(self.skipped["patient"], self.skipped["step"], strict=True)),
            "settings": run,
        }

    def _job(self, step: str, wildcards: Any) -> Job:
        named = dict(wildcards.items())
        owner = [(self.patients if step == "prevalence" else self.tumours)[named["patient"]]] if named else []
        return getattr(self, step)(*owner, *([int(named["region"])] if "region" in named else []))

    def _owner(self, tumour: Tumour, *files: object) -> Arguments:
        """Say whose rows to take from some files, and which of those files other rows of the sheet name too."""
        shared = [str(file) for file in files if isinstance(file, Path) and self._uses[file] > 1]
        return {"patient": tumour.patient, "sample": tumour.sample, "name": tumour.name, "shared": shared}

    @cached_property
    def _uses(self) -> Counter[Path]:
        return Counter(file for tumour in self.tumours.values() for file in set(_files(vars(tumour))))

    def _reads(self, tumour: Tumour) -> Arguments:
        settings = self.settings
        genome = {"reference": settings.reference, "targets": settings.targets, "preset": settings.preset, "cores": 1}
        known = settings.call.model_dump(include={"panel_of_normals", "population"})
        rules = settings.call.model_dump(include={"tumor_in_normal", "artefact_filters"}, exclude_none=True)
        return {
            "normal": tumour.normal,
            "tumor": tumour.tumor,
            **genome,
            **known,
            "settings": rules,
            **_engine(settings.call),
        }

    def _regions(self, tumour: Tumour) -> int:
        size = sum(path.stat().st_size for path in (tumour.normal, tumour.tumor) if path)
        return self.settings.call.regions or min(max(math.ceil(size / _REGION_BYTES), 1), _MOST_REGIONS)


def _made(tumour: Tumour, name: str) -> Path:
    return Path("patients", tumour.folder, name)


def _somatic(tumour: Tumour) -> Path:
    return _made(tumour, "variants/somatic.tsv" if tumour.variants else "calls/somatic.tsv")


def _tables(tumour: Tumour) -> dict[str, Path]:
    known = ("purity", "segments") if tumour.tumor or tumour.purity or tumour.segments else ()
    return {"somatic": _somatic(tumour), **{name: _made(tumour, f"copy_number/{name}.tsv") for name in known}}


def _engine(step: Step) -> Arguments:
    if step.engine == "builtin":
        return {"engine": step.engine}
    return {"engine": step.engine, "launcher": step.launcher or (), "time_limit": step.time_limit_hours * 3600}


def _files(value: object) -> Iterator[Path]:
    if isinstance(value, Path):
        yield value
    elif isinstance(value, dict | list | tuple):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _files(item)


def _cohort_files(path: Path, seen: set[Path]) -> Iterator[Path]:
    """Walk a cohort's folders and descriptions, passing over the paths in ``seen``."""
    if (real := path.resolve()) in seen:
        return
    seen.add(real)
    if path.is_file():
        yield path
    if path.is_dir():
        below = [*entries(path), path / DESCRIPTION]
    else:
        below = named_files(path) if path.is_file() and path.suffix.lower() in (".yaml", ".yml") else []
    for part in below:
        yield from _cohort_files(part, seen)
