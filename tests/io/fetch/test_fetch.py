"""`fetch` against loopback servers that behave as the services' documentation says. No test leaves this machine."""

import hashlib
from contextlib import ExitStack

import pytest

from benchmarks.portals import BUCKET, TOKEN, publish_geo, series_matrix, serving
from omics import InputError, read_cohort
from omics.errors import ToolError
from omics.io import fetch
from omics.io.fetch import downloads, fetch_cohort, gdc
from omics.simulation import simulate_cohort


@pytest.fixture
def serve(monkeypatch):
    monkeypatch.setattr(downloads, "FIRST_PAUSE", 0)
    monkeypatch.setenv("no_proxy", "*")
    monkeypatch.delenv("GDC_TOKEN", raising=False)
    with ExitStack() as stack:
        yield lambda: stack.enter_context(serving())


@pytest.fixture
def portal(serve, gdc_files, monkeypatch):
    monkeypatch.setattr(gdc, "_PAGE", 2)
    server = serve()
    exome = ("id-bam", "a.bam", "Aligned Reads", gdc_files[0][3], b"reads")
    for file in [*gdc_files, exome]:
        server.add_gdc_file(*file)
    cases = [
        {"demographic": {"vital_status": "Dead", "days_to_death": 300, "sex_at_birth": "male"}},
        {
            "demographic": {"vital_status": "Alive"},
            "diagnoses": [{"days_to_last_follow_up": 100}],
            "follow_ups": [{"days_to_follow_up": 700}],
        },
        {},
    ]
    cases = [case | {"case_id": f"case-{n}", "submitter_id": f"TCGA-ZZ-000{n}"} for n, case in enumerate(cases, 1)]
    server.add_gdc_project("TCGA-ZZ", cases)
    return server


def requested(server, prefix="/data/"):
    return [(path, headers) for path, headers in server.log if path.startswith(prefix)]


def test_from_a_project_name_to_a_cohort(portal, cli, tmp_path, check_gdc_cohort):
    result = cli("fetch", "gdc", "tcga-zz", "--out", tmp_path / "out", "--url", portal.url)
    assert (result.code, "Data Release 45.0" in result.out) == (0, True)
    cohort = read_cohort(tmp_path / "out")
    check_gdc_cohort(cohort)
    assert cohort.outcome("OS").to_dict("list") == {"time": [300, 700], "event": [True, False]}
    assert "TCGA-ZZ-0001-01A-11R-A001-07" in set(cohort.samples["sample"])
    assert any("Data Release 45.0" in note for note in cohort.notes)


def test_faults_are_retried_and_a_cut_transfer_resumes(portal, tmp_path, check_gdc_cohort):
    portal.faults = {"/files": [503, "html"], "/data/id-00": ["cut"] * 8, "/data/id-01": [429, "corrupt", "long"]}
    portal.faults["/data/id-03"] = ["cut", "no ranges"]
    fetch_cohort("gdc", "TCGA-ZZ", tmp_path / "out", url=portal.url)
    check_gdc_cohort(read_cohort(tmp_path / "out"))
    assert [headers.get("Range") for _, headers in requested(portal, "/data/id-00")][:3] == [
        None,
        f"bytes=20-{len(portal.files['/data/id-00']) - 1}",
        f"bytes=40-{len(portal.files['/data/id-00']) - 1}",
    ]


def test_a_wrong_checksum_never_counts_and_a_second_run_fetches_only_what_is_missing(portal, tmp_path):
    out = tmp_path / "out"
    portal.faults = {"/data/id-11": ["corrupt"] * downloads.ATTEMPTS}
    with pytest.raises(ToolError, match="checksum is wrong"):
        fetch_cohort("gdc", "TCGA-ZZ", out, url=portal.url, parallel=1)
    assert [path.name for path in out.iterdir()] == [".download"]
    portal.log.clear()
    fetch_cohort("gdc", "TCGA-ZZ", out, url=portal.url)
    [damaged] = out.glob("files/id-05/*")
    damaged.write_text("overwritten")
    record = fetch_cohort("gdc", "TCGA-ZZ", out, url=portal.url, data=["mirna"])
    assert [path for path, _ in requested(portal)] == ["/data/id-11", "/data/id-05"]
    assert len(record["files"]) == len(list(out.glob("files/*/*"))) == 12


def test_pages_that_do_not_add_up_are_refused(portal, tmp_path):
    first_page_only = portal.answers["/files"]
    portal.answers["/files"] = lambda query: first_page_only(query | {"from": 0})
    with pytest.raises(ToolError, match="counts 5 files but its pages held 2"):
        fetch_cohort("gdc", "TCGA-ZZ", tmp_path / "out", url=portal.url)


def test_the_token_goes_only_with_controlled_files_and_not_along_redirects(portal, serve, cli, tmp_path, monkeypatch):
    command = ("fetch", "gdc", "TCGA-ZZ", "--data", "mirna,exomes", "--url", portal.url, "--out")
    assert "controlled access" in cli(*command, tmp_path / "a").err
    monkeypatch.setenv("GDC_TOKEN", "expired")
    assert "A token lasts 30 days" in cli(*command, tmp_path / "b").err
    (tmp_path / "token.txt").write_text(TOKEN + "\n")
    result = cli(*command, tmp_path / "c", "--token-file", tmp_path / "token.txt")
    assert (result.code, TOKEN in result.out + result.err + (tmp_path / "c/fetch.json").read_text()) == (0, False)
    assert {path for path, headers in portal.log if "X-Auth-Token" in headers} == {"/data/id-bam"}
    storage = serve()
    storage.files["/moved"], portal.faults["/data/id-bam"] = b"reads", [f"{storage.url}/moved"]
    assert cli(*command, tmp_path / "d").code == 0
    assert ["X-Auth-Token" in headers for _, headers in storage.log] == [False]


def test_a_mirror_gets_no_token(portal, tmp_path, monkeypatch, write):
    monkeypatch.setattr(fetch, "_THIS_MACHINE", ())  # The loopback server now stands for someone else's mirror.
    monkeypatch.setenv("GDC_TOKEN", TOKEN)
    with pytest.raises(InputError, match="controlled access"):
        fetch_cohort("gdc", "TCGA-ZZ", tmp_path / "out", url=portal.url, data=["exomes"])
    with pytest.raises(InputError, match="sent only to GDC"):
        fetch_cohort("gdc", "TCGA-ZZ", tmp_path / "out", url=portal.url, token_file=write("token", TOKEN))
    assert not portal.log


def test_bad_names_and_full_folders_are_refused(portal, tmp_path, write):
    with pytest.raises(InputError, match="GDC has no project"):
        fetch_cohort("gdc", "TCGA-NONE", tmp_path / "out", url=portal.url)
    with pytest.raises(InputError, match="holds other files"):
        fetch_cohort("gdc", "TCGA-ZZ", write("mine/clinical.tsv", "mine").parent, url=portal.url)
    portal.hits[0]["file_name"] = "../../escaped"
    with pytest.raises(InputError, match="cannot be the name"):
        fetch_cohort("gdc", "TCGA-ZZ", tmp_path / "out", url=portal.url)
    assert not requested(portal)


def test_a_cbioportal_study(serve, tmp_path, monkeypatch):
    monkeypatch.setenv("GDC_TOKEN", TOKEN)
    server = serve()
    server.add_study("zz_2025", {"data_clinical_patient.txt": "PATIENT_ID\tOS_STATUS\tOS_MONTHS\nA\t1:DECEASED\t12\n"})
    server.faults["/zz_2025.tar.gz"] = ["corrupt", "html", "cut"]
    record = fetch_cohort("cbioportal", "zz_2025", tmp_path / "out", url=server.url)
    assert record["files"][0]["md5"] == hashlib.md5(server.files["/zz_2025.tar.gz"]).hexdigest()
    assert read_cohort(tmp_path / "out").outcome("OS")["time"].tolist() == [365.25]
    assert not any("X-Auth-Token" in headers for _, headers in server.log)
    with pytest.raises(ToolError, match="404"):
        fetch_cohort("cbioportal", "absent", tmp_path / "other", url=server.url)
    with pytest.raises(InputError, match="holds zz_2025 from cbioportal"):
        fetch_cohort("cbioportal", "absent", tmp_path / "out", url=server.url)


def test_an_icgc_project(serve, tmp_path):
    tables = {
        "headers/donor.tsv.gz": "icgc_donor_id\tdonor_vital_status\tdonor_survival_time",
        "headers/donor_therapy.tsv.gz": "icgc_donor_id\ttherapy\n",
        "headers/exp_seq.tsv.gz": "icgc_donor_id\ticgc_sample_id\tgene_id\traw_read_count\n",
        "data/PACA-ZZ/DO1/donor/part-00000.gz": "DO1\tdeceased\t5\n",
        "data/PACA-ZZ/DO1/donor_therapy/part-00000.gz": "DO1\tsurgery\n",
        "data/PACA-ZZ/DO2/donor/part-00000.gz": "DO2\talive\t7\n",
        "data/PACA-ZZ/DO2/exp_seq/part-00000.gz": "DO2\tSA2\tKRAS\t3",
        "data/PACA-ZZ/DO2/exp_seq/part-00001.gz": "DO2\tSA2\tTP53\t4\n",
    }
    server = serve()
    server.add_bucket(tables, page=2)
    server.faults = {f"{BUCKET}/": ["html"], **{path: ["corrupt"] for path in server.files}}
    assert fetch_cohort("icgc", "PACA-ZZ", tmp_path / "out", url=server.url + BUCKET)["release"] == "release_28"
    cohort = read_cohort(tmp_path / "out")
    assert cohort.outcome("OS")["time"].to_dict() == {"DO1": 5, "DO2": 7}
    assert cohort.layers["mrna"].to_dict("index") == {"DO2": {"KRAS": 3, "TP53": 4}}


def test_exomes_come_with_their_indexes_and_cases_with_their_pathology(portal, tmp_path, monkeypatch):
    monkeypatch.setenv("GDC_TOKEN", TOKEN)
    portal.add_gdc_file("id-bai", "a.bai", "Aligned Reads Index", [("TCGA-ZZ-0001-01A", "")], b"index")
    portal.hits[-2]["index_files"] = [portal.hits[-1]]
    portal.controlled.add("/data/id-bai")
    case = {"case_id": "c", "submitter_id": "TCGA-ZZ-0001", "demographic": {"vital_status": "Alive"}}
    portal.add_gdc_project("TCGA-ZZ", [case | {"diagnoses": [{"pathology_details": [{"lymph_nodes_positive": 3}]}]}])
    fetch_cohort("gdc", "TCGA-ZZ", tmp_path, data=["exomes"], url=portal.url)
    assert {path.name: path.read_bytes() for path in tmp_path.glob("files/id-bam/*")} == {
        "a.bam": b"reads",
        "a.bai": b"index",
    }
    assert read_cohort(tmp_path).clinical["lymph_nodes_positive"].tolist() == [3]


def test_a_geo_series_with_its_platform_and_present_symbols(serve, cli, tmp_path):
    portal, simulated = serve(), simulate_cohort(12, features={"mrna": 3})
    publish_geo(portal, "GSE1234", simulated)
    portal.add_listed(
        {"/gene/DATA/GENE_INFO/Mammalia/Homo_sapiens.gene_info.gz": "GeneID\tSymbol\tSynonyms\n1\tNEW\tSIMGENE1\n"}
    )
    portal.faults["/geo/series/GSE1nnn/GSE1234/matrix/GSE1234_series_matrix.txt.gz"] = [503, "cut", "corrupt"]
    for _ in range(2):
        assert cli("fetch", "geo", "gse1234", "--out", tmp_path, "--url", portal.url).code == 0
    cohort = read_cohort(tmp_path)
    assert list(cohort.layers["mrna"]) == ["SIMGENE0", "NEW", "SIMGENE2"]
    assert cohort.outcome("OS")["event"].sum() == simulated.outcome("OS")["event"].sum()
    with pytest.raises(InputError, match="no public series 'GSE9'"):
        fetch_cohort("geo", "GSE9", tmp_path / "other", url=portal.url)


def test_a_geo_series_of_two_platforms_without_annotation_files(serve, tmp_path, caplog):
    portal, text = serve(), series_matrix("GSE7", simulate_cohort(12, features={"mrna": 2}))
    family = "^PLATFORM = GPL1\n!platform_table_begin\nID\tSymbol\n0_at\tA\n1_at\tB\n!platform_table_end\n^SAMPLE\n"
    files = {f"matrix/GSE7-{name}_series_matrix.txt.gz": text.replace("GPL1", name) for name in ("GPL1", "GPL2")}
    files |= {"suppl/GSE7_RAW.tar": "scans", "suppl/GSE7_clinical.txt.gz": "id\tage\n"}
    portal.add_listed({f"/geo/series/GSEnnn/GSE7/{name}": text for name, text in files.items()})
    portal.add_listed({"/geo/platforms/GPLnnn/GPL1/soft/GPL1_family.soft.gz": family})
    record = fetch_cohort("geo", "GSE7", tmp_path, url=portal.url)
    assert [file["name"] for file in record["files"] if "matrix" not in file["name"]] == [
        "GPL1.soft.gz",
        "GSE7_clinical.txt.gz",
    ]
    assert "several platforms" in caplog.text
    assert list(read_cohort(tmp_path / "GSE7-GPL1_series_matrix.txt.gz").layers["mrna"]) == ["A", "B"]
    assert list(read_cohort(tmp_path / "GSE7-GPL2_series_matrix.txt.gz").layers["mrna"]) == ["0_at", "1_at"]
