"""A loopback stand-in for GDC, cBioPortal, ICGC and GEO, built from their documentation, that serves simulated data."""

import gzip
import hashlib
import io
import json
import tarfile
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any
from urllib.parse import parse_qs, urlsplit

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from omics import Cohort

TOKEN = "made-up-token"
BUCKET = "/bucket"
_DAYS_A_MONTH = 365.25 / 12

Hit = dict[str, Any]


class Portal(ThreadingHTTPServer):
    """Serves ``files`` with ranges, and ``answers`` to queries. ``faults[path]`` are met one a request."""

    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.files: dict[str, bytes] = {}
        self.answers: dict[str, Callable[[Any], str]] = {}
        self.faults: dict[str, list[int | str]] = {}
        self.controlled: set[str] = set()
        self.log: list[tuple[str, dict[str, str]]] = []
        self.hits: list[Hit] = []

    def add_gdc_file(
        self, identifier: str, name: str, kind: str, samples: Sequence[tuple[str, str]], content: bytes
    ) -> None:
        """Add a file of a data type, with its aliquots and their sample types. BAM files are controlled."""
        path, is_controlled = f"/data/{identifier}", name.endswith(".bam")
        self.files[path] = content
        self.controlled |= {path} if is_controlled else set()
        described = [
            {
                "submitter_id": aliquot[:16],
                "sample_type": word,
                "portions": [{"analytes": [{"aliquots": [{"submitter_id": aliquot}]}]}],
            }
            for aliquot, word in samples
        ]
        hit = {"file_id": identifier, "file_name": name, "data_type": kind, "file_size": len(content)}
        hit |= {"md5sum": hashlib.md5(content).hexdigest(), "access": "controlled" if is_controlled else "open"}
        self.hits.append(hit | {"cases": [{"submitter_id": samples[0][0][:12], "samples": described}]})

    def add_gdc_project(self, project: str, cases: Sequence[Hit]) -> None:
        """Answer searches for a project's cases, and for the files added."""
        self.answers |= {"/files": _paged(project, self.hits), "/cases": _paged(project, cases)}
        self.answers["/status"] = lambda _: json.dumps({"data_release": "Data Release 45.0"})

    def add_study(self, study: str, tables: Mapping[str, str]) -> None:
        """Add a cBioPortal study's archive."""
        packed = io.BytesIO()
        with tarfile.open(fileobj=packed, mode="w:gz") as tar:
            for name, text in tables.items():
                member = tarfile.TarInfo(f"{study}/{name}")
                member.size = len(text.encode())
                tar.addfile(member, io.BytesIO(text.encode()))
        self.files[f"/{study}.tar.gz"] = packed.getvalue()

    def add_listed(self, files: Mapping[str, str]) -> None:
        """Add gzipped files, and for each folder a page of links, as NCBI's file server has them."""
        self.files |= {path: gzip.compress(text.encode()) for path, text in files.items()}
        for folder, _, name in (path.rpartition("/") for path in files):
            page = self.files.get(f"{folder}/", b'<a href="/geo/">Parent Directory</a>')
            self.files[f"{folder}/"] = page + f'<a href="{name}">{name}</a>'.encode()

    def add_bucket(self, tables: Mapping[str, str], page: int = 1000) -> None:
        """Add ICGC's tables at ``url + BUCKET``. Files named ``*1.gz`` have the tag of an upload in pieces."""
        self.files |= {f"{BUCKET}/release_28/{key}": gzip.compress(text.encode()) for key, text in tables.items()}

        def listing(query: dict[str, list[str]]) -> str:
            keys = sorted(path for path in self.files if path.startswith(f"{BUCKET}/{query['prefix'][0]}"))
            start = int(query.get("continuation-token", ["0"])[0])
            entries = "".join(
                f"<Contents><Key>{key.removeprefix(BUCKET + '/')}</Key><Size>{len(self.files[key])}</Size>"
                f'<ETag>"{hashlib.md5(self.files[key]).hexdigest()}{"-2" * key.endswith("1.gz")}"</ETag></Contents>'
                for key in keys[start : start + page]
            )
            more = f"<IsTruncated>true</IsTruncated><NextContinuationToken>{start + page}</NextContinuationToken>"
            more *= start + page < len(keys)
            return (
                f'<ListBucketResult xmlns="http://s3.amazonaws.com/doc/2006-03-01/">{more}{entries}</ListBucketResult>'
            )

        self.answers[f"{BUCKET}/"] = listing


@contextmanager
def serving() -> Iterator[Portal]:
    """Run an empty portal on a free port."""
    with Portal() as portal:
        threading.Thread(target=portal.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield portal
        finally:
            portal.shutdown()


def publish_gdc(portal: Portal, project: str, cohort: Cohort) -> None:
    """Serve a simulated cohort as a GDC project. Its patients need TCGA's barcodes."""
    cases = []
    for patient, row in cohort.clinical.iterrows():
        aliquot = f"{patient}-01A-11R-A001-07"
        for number, (name, kind, text) in enumerate(_gdc_files(cohort, str(patient), aliquot)):
            content = gzip.compress(text.encode()) if name.endswith(".gz") else text.encode()
            portal.add_gdc_file(f"{patient}-{number}", name, kind, [(aliquot, "Primary Tumor")], content)
        time, event = cohort.outcome("OS").loc[patient]
        person = {"sex_at_birth": row["sex"], "age_at_index": row["age"], "vital_status": "Dead" if event else "Alive"}
        diagnosis = {"ajcc_pathologic_stage": f"Stage {row['stage']}"}
        if event:
            person["days_to_death"] = time
        else:
            diagnosis["days_to_last_follow_up"] = time
        cases.append({"case_id": patient, "submitter_id": patient, "demographic": person, "diagnoses": [diagnosis]})
    portal.add_gdc_project(project, cases)


def publish_cbioportal(portal: Portal, study: str, cohort: Cohort) -> None:
    """Serve a simulated cohort's clinical table and mRNA as a cBioPortal study."""
    table = cohort.clinical[["age", "sex"]].rename(columns=str.upper)
    table["AJCC_PATHOLOGIC_TUMOR_STAGE"] = "STAGE " + cohort.clinical["stage"]
    for name, words in (("OS", ("0:LIVING", "1:DECEASED")), ("DFS", ("0:DiseaseFree", "1:Recurred/Progressed"))):
        table[f"{name}_MONTHS"] = (cohort.outcome(name)["time"] / _DAYS_A_MONTH).round(2)
        table[f"{name}_STATUS"] = cohort.outcome(name)["event"].map(words.__getitem__)
    mrna = (2 ** cohort.layers["mrna"].T).add_suffix("-01")
    tables = {"data_clinical_patient.txt": table.rename_axis("PATIENT_ID"), "data_mrna_seq_v2_rsem.txt": mrna}
    portal.add_study(study, {name: _text(table, index=True, label="Hugo_Symbol") for name, table in tables.items()})


def publish_icgc(portal: Portal, project: str, cohort: Cohort) -> None:
    """Serve a simulated cohort's donors, mRNA and mutations as an ICGC project."""
    outcome, ids = cohort.outcome("OS"), cohort.patients.to_series()
    owners = pd.DataFrame({"icgc_donor_id": ids, "icgc_specimen_id": "SP" + ids, "icgc_sample_id": "SA" + ids})
    donor = owners[["icgc_donor_id"]].assign(
        donor_sex=cohort.clinical["sex"],
        donor_age_at_diagnosis=cohort.clinical["age"],
        donor_vital_status=outcome["event"].map({True: "deceased", False: "alive"}),
        donor_survival_time=outcome["time"],
    )
    counts = _counts(cohort, "mrna").rename_axis(columns="gene_id").stack().rename("raw_read_count").reset_index(1)
    calls = cohort.mutations.set_index("patient")
    calls = calls.assign(
        icgc_mutation_id="MU" + calls["pos"].astype(str),
        chromosome=calls["chrom"],
        chromosome_start=calls["pos"],
        reference_genome_allele=calls["ref"],
        mutated_to_allele=calls["alt"],
        total_read_count=calls["ref_counts"] + calls["alt_counts"],
        mutant_allele_read_count=calls["alt_counts"],
        consequence_type="missense_variant",
        gene_affected=calls["gene"],
    ).drop(columns=calls.columns)
    tables = {
        "donor": donor,
        "specimen": owners.iloc[:, :2].assign(specimen_type="Primary tumour - solid tissue"),
        "sample": owners,
        "exp_seq": owners.join(counts),
        "ssm_open": owners.join(calls, how="inner"),
    }
    parts = {}
    for name, table in tables.items():
        parts[f"headers/{name}.tsv.gz"] = _text(table.head(0))
        for patient, rows in table.groupby("icgc_donor_id"):
            parts[f"data/{project}/{patient}/{name}/part-00000.gz"] = _text(rows, header=False)
    portal.add_bucket(parts)


def publish_geo(portal: Portal, series: str, cohort: Cohort) -> None:
    """Serve a simulated cohort as a GEO series on the platform GPL1."""
    genes = "".join(f"{n}_at\t{gene}\n" for n, gene in enumerate(cohort.layers["mrna"]))
    annotation = f"^Annotation\n!platform_table_begin\nID\tGene symbol\n{genes}!platform_table_end\n"
    matrix = f"/geo/series/{series[:-3]}nnn/{series}/matrix/{series}_series_matrix.txt.gz"
    portal.add_listed(
        {matrix: series_matrix(series, cohort), "/geo/platforms/GPLnnn/GPL1/annot/GPL1.annot.gz": annotation}
    )


def series_matrix(series: str, cohort: Cohort) -> str:
    """Write a simulated cohort's mRNA, as probes, and its clinical data as GEO does."""
    values, outcome = cohort.layers["mrna"], cohort.outcome("OS")
    known = cohort.clinical[["age", "sex", "stage"]].assign(os_days=outcome["time"], os_event=outcome["event"] + 0)
    samples = [f"GSM{100_000 + n}" for n in range(len(values))]
    lines = [("!Series_title", ["Simulated"]), ("!Series_geo_accession", [series]), ("!Sample_title", values.index)]
    lines += [("!Sample_geo_accession", samples), ("!Sample_platform_id", ["GPL1"] * len(samples))]
    lines += [("!Sample_characteristics_ch1", f"{name}: " + known[name][values.index].astype(str)) for name in known]
    lines += [("!series_matrix_table_begin", []), ('"ID_REF"', samples)]
    head = "".join("\t".join([key, *(f'"{cell}"' for cell in cells)]) + "\n" for key, cells in lines)
    columns = [pa.array(row.round(5)).cast(pa.string()) for row in values.to_numpy()]
    rows = pc.binary_join_element_wise([f'"{n}_at"' for n in range(values.shape[1])], *columns, "\t")
    return head + "\n".join(rows.to_pylist()) + "\n!series_matrix_table_end\n"


def _gdc_files(cohort: Cohort, patient: str, aliquot: str) -> Iterator[tuple[str, str, str]]:
    one = cohort.subset([patient])
    counts = _counts(one, "mrna").iloc[0]
    star = pd.DataFrame({"gene_id": [f"ENSG{n:011d}.1" for n in range(len(counts))], "gene_name": counts.index})
    star = star.assign(gene_type="protein_coding", unstranded=counts.to_numpy())
    text = "# gene-model: GENCODE v36\n" + _text(star)
    yield "rna_seq.augmented_star_gene_counts.tsv", "Gene Expression Quantification", text
    text = _text(_counts(one, "mirna").iloc[0].to_frame("read_count"), index=True, label="miRNA_ID")
    yield "mirbase21.mirnas.quantification.txt", "miRNA Expression Quantification", text
    betas = one.layers["methylation"].T
    text = _text(betas.set_axis([f"cg{n:08d}" for n in range(len(betas))]), index=True, header=False)
    yield "methylation_array.sesame.level3betas.txt", "Methylation Beta Value", text
    if one.mutations is not None:
        names = {"gene": "Hugo_Symbol", "chrom": "Chromosome", "pos": "Start_Position", "ref": "Reference_Allele"}
        names |= {"alt": "Tumor_Seq_Allele2", "ref_counts": "t_ref_count", "alt_counts": "t_alt_count"}
        calls = one.mutations[[*names]].rename(columns=names)
        text = _text(calls.assign(Variant_Classification="Missense_Mutation", Tumor_Sample_Barcode=aliquot))
        yield "wxs.aliquot_ensemble_masked.maf.gz", "Masked Somatic Mutation", "#version gdc-1.0.0\n" + text


def _counts(cohort: Cohort, layer: str) -> pd.DataFrame:
    return (2 ** cohort.layers[layer]).round().astype(int)


def _text(table: pd.DataFrame, *, index: bool = False, label: str | None = None, header: bool = True) -> str:
    return table.to_csv(sep="\t", index=index, index_label=table.index.name or label, header=header)


def _paged(project: str, hits: Sequence[Hit]) -> Callable[[Hit], str]:
    def answer(query: Hit) -> str:
        wanted = {leaf["content"]["field"]: leaf["content"]["value"] for leaf in query["filters"]["content"]}
        is_project = [project] in wanted.values()
        found = [hit for hit in hits if is_project and hit.get("data_type") in wanted.get("data_type", [None])]
        page = found[query["from"] :][: query.get("size", 10)]
        return json.dumps({"data": {"hits": page, "pagination": {"total": len(found)}}, "warnings": {}})

    return answer


class _Handler(BaseHTTPRequestHandler):
    server: Portal

    def respond(self) -> None:
        url, server = urlsplit(self.path), self.server
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        server.log.append((url.path, dict(self.headers)))
        faults = server.faults.get(url.path)
        fault = faults.pop(0) if faults and self.command != "HEAD" else ""
        if isinstance(fault, int):
            return self.send(fault, b"", {"Retry-After": "0"})
        if fault.startswith("http"):
            return self.send(302, b"", {"Location": fault})
        if fault == "html":
            return self.send(200, b"<html>Down for maintenance</html>")
        if url.path in server.answers:
            return self.send(200, server.answers[url.path](json.loads(body) if body else parse_qs(url.query)).encode())
        if url.path not in server.files:
            return self.send(404, b"")
        if url.path in server.controlled and self.headers.get("X-Auth-Token") != TOKEN:
            return self.send(403, b"")
        content = server.files[url.path]
        if fault in ("corrupt", "long"):
            content = content[:-1] + b"?" if fault == "corrupt" else content * 2
        start = int(self.headers.get("Range", "bytes=0-")[6:].partition("-")[0]) if fault != "no ranges" else 0
        headers = {"Content-Range": f"bytes {start}-{len(content) - 1}/{len(content)}"} if start else {}
        return self.send(206 if start else 200, content[start:], headers, cut=fault == "cut")

    do_GET = do_POST = do_HEAD = respond

    def send(self, status: int, content: bytes, headers: Mapping[str, str] | None = None, cut: bool = False) -> None:
        self.send_response(status)
        for name, value in {"Content-Length": str(len(content)), "Last-Modified": "today", **(headers or {})}.items():
            self.send_header(name, value)
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(content[:20] if cut else content)

    def log_message(self, *_: object) -> None:
        pass
