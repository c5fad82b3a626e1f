"""Portals' downloads. Fixtures of Xena matrices and ICGC measurements are built from the formats' documentation."""

import io
import shutil
import tarfile

import pytest

from omics import InputError, read_cohort
from omics.core import limits
from omics.io import archives


@pytest.fixture
def download(write, gdc_files, tmp_path):
    def make(new_columns=False):
        kinds = "Tissue Type\tTumor Descriptor" if new_columns else "Sample Type"
        lines = [f"File ID\tFile Name\tData Type\tCase ID\tSample ID\t{kinds}"]
        for identifier, name, kind, samples, content in gdc_files:
            write(f"gdc/gdc_download_1/{identifier}/{name}", content)
            columns = [[sample[:12] for sample, _ in samples], [sample[:16] for sample, _ in samples]]
            if new_columns:
                columns.append(["Normal" if "Normal" in word else "Tumor" for _, word in samples])
            columns.append([word for _, word in samples])
            lines.append("\t".join([identifier, name, kind, *map(", ".join, columns)]))
        write("gdc/gdc_sample_sheet.2025-01-01.tsv", "\n".join(lines) + "\n")
        write("gdc/clinical.tsv", "patient\tage\n" + "".join(f"TCGA-ZZ-000{n}\t50\n" for n in (1, 2, 3)))
        return tmp_path / "gdc"

    return make


@pytest.mark.parametrize("new_columns", [False, True])
def test_a_gdc_download(download, check_gdc_cohort, new_columns):
    check_gdc_cohort(read_cohort(download(new_columns)))


def test_a_gdc_cart_that_is_still_packed(download, check_gdc_cohort):
    folder = download()
    shutil.make_archive(folder / "gdc_download_1", "gztar", folder / "gdc_download_1")
    shutil.rmtree(folder / "gdc_download_1")
    check_gdc_cohort(read_cohort(folder))


def test_gdc_files_that_a_spreadsheet_saved(download, check_gdc_cohort):
    folder = download()
    for path in [*folder.glob("*/id-0[0356]/*"), *folder.glob("gdc_sample*")]:
        path.write_text(path.read_text().replace("\t", ";").replace("0.25", "0,25").replace("\n", "\r\n"))
    check_gdc_cohort(read_cohort(folder))


def test_an_absent_gdc_file_is_listed_and_a_cut_one_is_refused(download):
    folder = download()
    shutil.rmtree(folder / "gdc_download_1" / "id-03")
    assert read_cohort(folder).exclusions["reason"].str.contains("TCGA-ZZ-0002-01A is absent").sum() == 1
    [path] = folder.glob("*/id-07/*")
    path.write_text(path.read_text()[:-19])
    with pytest.raises(InputError, match="truncated"):
        read_cohort(folder)


@pytest.mark.parametrize("packing", [None, "gztar", "zip"])
def test_a_cbioportal_study(write, tmp_path, packing):
    write("s/study/meta_study.txt", "cancer_study_identifier: demo_2025\n")
    write(
        "s/study/data_clinical_patient.txt",
        "#Id\tS\tM\n#1\t1\t1\nPATIENT_ID\tOS_STATUS\tOS_MONTHS\nA\t1:DECEASED\t12\nB\t0:LIVING\t6\n",
    )
    write(
        "s/study/data_clinical_sample.txt",
        "PATIENT_ID\tSAMPLE_ID\tSAMPLE_TYPE\tGRADE\nA\tA1\tMetastasis\t3\nA\tA2\tPrimary\t1\nB\tB1\tPrimary\t2\n",
    )
    matrix = "Hugo_Symbol\tEntrez_Gene_Id\tA1\tA2\tB1\nKRAS\t3845\t{}\t200.5\t300.5\n\t99\t1\t2\t3\n"
    write("s/study/data_mrna_seq_v2_rsem.txt", matrix.format(100.5))
    write("s/study/data_mrna_seq_v2_rsem_zscores_ref_all_samples.txt", matrix.format(-1))
    write("s/study/data_mutations.txt", "Hugo_Symbol\tTumor_Sample_Barcode\nKRAS\tA2\n")
    write("s/study/case_lists/cases_sequenced.txt", "case_list_ids: A2\tB1\n")
    cohort = read_cohort(shutil.make_archive(tmp_path / "a", packing, tmp_path / "s") if packing else tmp_path / "s")
    assert cohort.name == "demo_2025"
    assert cohort.layers["mrna"].to_dict("list") == {"KRAS": [200.5, 300.5], "?|99": [2, 3]}
    assert cohort.scales == {"mrna": "linear"}
    assert cohort.clinical["GRADE"].to_dict() == {"A": 1, "B": 2}
    assert cohort.mutations.groupby("patient")["gene"].count().to_dict() == {"A": 1, "B": 0}


def test_xena_counts_are_logarithms_and_never_counts(write):
    samples = "TCGA-ZZ-0001-01A\tTCGA-ZZ-0001-11A\tTCGA-ZZ-0002-01A"
    write("x/TCGA-ZZ.star_counts.tsv.gz", f"Ensembl_ID\t{samples}\nENSG00000133703.13\t10.5\t3\t0\n")
    write("x/gencode.v36.annotation.gtf.gene.probemap", "id\tgene\tchrom\nENSG00000133703.13\tKRAS\tchr12\n")
    write("x/TCGA-ZZ.clinical.tsv.gz", "sample\tgender.demographic\nTCGA-ZZ-0001-01A\tmale\nTCGA-ZZ-0002-01A\tfemale\n")
    rows = "".join(f"{sample}\t1\t{sample[:12]}\t{sample[11]}0\n" for sample in samples.split())
    cohort = read_cohort(write("x/TCGA-ZZ.survival.tsv.gz", "sample\tOS\t_PATIENT\tOS.time\n" + rows).parent)
    assert cohort.scales == {"mrna": "log"}
    assert cohort.layers["mrna"].to_dict("list") == {"KRAS|ENSG00000133703.13": [10.5, 0]}
    assert cohort.outcome("OS")["time"].tolist() == [10, 20]
    assert cohort.clinical["gender"].tolist() == ["male", "female"]


@pytest.fixture
def icgc(write):
    owners = ["DO1\tSP1\tSA1\tan", "DO1\tSP2\tSA2\tan", "DO2\tSP3\tSA3\tan", "DO2\tSP3\tSA3\tan2"]
    head = "icgc_donor_id\ticgc_specimen_id\ticgc_sample_id\tanalysis_id"
    rows = "".join(
        f"{owner}\t{gene}\t0.5\t{n * k}\n"
        for k, gene in ((1, "KRAS"), (10, "TP53"))
        for n, owner in enumerate(owners, 1)
    )
    write("i/exp_seq.PACA-ZZ.tsv.gz", f"{head}\tgene_id\tnormalized_read_count\traw_read_count\n{rows}")
    write("i/mirna_seq.tsv", f"{head}\tmirna_id\traw_read_count\n" + f"{owners[2]}\thsa-mir-21\t4\n" * 2)
    write("i/meth_array.tsv", f"{head}\tprobe_id\tmethylation_value\n{owners[2]}\tcg00000001\t0.25\n")
    write(
        "i/specimen.tsv",
        "icgc_specimen_id\ticgc_donor_id\tspecimen_type\nSP1\tDO1\tCell line - derived from tumour\n"
        "SP2\tDO1\tPrimary tumour - solid tissue\nSP3\tDO2\tPrimary tumour - other\n",
    )
    return write(
        "i/donor.tsv", "icgc_donor_id\tdonor_vital_status\tdonor_survival_time\nDO1\tdeceased\t5\nDO2\talive\t7\n"
    ).parent


def test_an_icgc_project(icgc):
    cohort = read_cohort(icgc)
    assert cohort.layers["mrna"].to_dict("index") == {"DO1": {"KRAS": 2, "TP53": 20}, "DO2": {"KRAS": 3, "TP53": 30}}
    assert cohort.layers["mirna"].to_dict("index") == {"DO2": {"hsa-mir-21": 8}}
    assert cohort.layers["methylation"].to_dict("index") == {"DO2": {"cg00000001": 0.25}}
    assert cohort.scales == {"mrna": "counts", "mirna": "counts", "methylation": "beta"}
    assert sorted(cohort.exclusions["patient"]) == ["DO1", "DO2"]


def test_icgc_specimens_of_unknown_type_are_not_guessed(icgc):
    (icgc / "specimen.tsv").unlink()
    cohort = read_cohort(icgc)
    assert list(cohort.layers["mrna"].index) == ["DO2"]
    assert cohort.exclusions["reason"].str.contains("type is unknown").sum() == 2


def _tar(path, *members):
    with tarfile.open(path, "w:gz") as tar:
        for name, kind in members:
            member = tarfile.TarInfo(name)
            member.type, member.linkname, member.size = kind, "..", 4 * (kind == tarfile.REGTYPE)
            tar.addfile(member, io.BytesIO(b"data"))
    return path


def test_archives_write_nothing_outside_their_folder(tmp_path, monkeypatch):
    target = tmp_path / "inside"
    for name in ("../escaped", str(tmp_path / "escaped")):
        with pytest.raises(InputError, match="outside its folder"):
            archives.unpack(_tar(tmp_path / "a.tgz", (name, tarfile.REGTYPE)), target)
    linked = _tar(tmp_path / "a.tgz", ("link", tarfile.SYMTYPE), ("link/escaped", tarfile.REGTYPE))
    archives.unpack(linked, target)
    assert [path.parent.name for path in tmp_path.rglob("escaped")] == ["link"]
    monkeypatch.setattr(limits, "ARCHIVE_BYTES", 3)
    with pytest.raises(InputError, match="has more than"):
        archives.unpack(linked, target)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("miRNA_ID\tread_count\n", "no rows"),
        ("ENSG00000000003.13\t\n" * 2, "no column of values"),
        ("ENSG00000000003.13\t4.782\nENSG00000000005.5\t126\n", "'4.782' could be"),
    ],
)
def test_counts_of_one_sample_are_not_misread(write, text, cause):
    with pytest.raises(InputError, match=cause):
        read_cohort(write("counts.txt", text))


def test_gdc_copy_number_protein_and_models(write):
    head = "gene_id\tgene_name\tchromosome\tstart\tend\tcopy_number\tmin_copy_number\tmax_copy_number\n"
    copies = head + "ENSG00000133703.13\tKRAS\tchr12\t1\t9\t{}\t1\t9\nENSG00000141510.18\tTP53\tchr17\t1\t9\t\t\t\n"
    rppa = "AGID\tlab_id\tcatalog_number\tset_id\tpeptide_target\tprotein_expression\nAGID1\t88\tsc-6\tOld\tAKT\t{}\n"
    files = [
        ("a.ascat3.gene_level_copy_number.v36.tsv", "A", "Solid Tissue", copies.format(3)),
        ("a.gene_level_copy_number.v36.tsv", "A", "Solid Tissue", copies.format(7)),
        ("b.ascat3.gene_level_copy_number.v36.tsv", "B", "3D Organoid", copies.format(5)),
        ("a_RPPA_data.tsv", "A", "Solid Tissue", rppa.format(-0.25)),
    ]
    sheet = "File ID\tFile Name\tCase ID\tSample ID\tTissue Type\tTumor Descriptor\tSpecimen Type\n"
    for number, (name, case, specimen, content) in enumerate(files):
        write(f"{number}/{name}", content), write(f"{number}/logs/{name}.parcel", b"\x80\x04")
        sheet += f"{number}\t{name}\t{case}\t{case}-1\tTumor\tPrimary\t{specimen}\n"
    cohort = read_cohort(write("gdc_sample_sheet.tsv", sheet).parent)
    assert cohort.layers["cnv"].dropna(axis=1).to_dict("index") == {"A": {"KRAS|ENSG00000133703.13": 3}}
    assert cohort.layers["protein"].to_dict("index") == {"A": {"AKT": -0.25}}
    assert cohort.exclusions["patient"].tolist() == ["B"]
    assert not any("not in the sample sheet" in note for note in cohort.notes)


@pytest.mark.parametrize(
    "names",
    [
        ("data_clinical_patient.txt", "data_log2_cna.txt", "data_cna.txt", "data_rppa.txt", "data_rppa_zscores.txt"),
        (
            "x.clinical.tsv",
            "x.gene-level_ascat3.tsv.gz",
            "x.gene-level_absolute.tsv.gz",
            "x.protein.tsv.gz",
            "RPPA_RBN",
        ),
    ],
)
def test_the_best_copy_number_and_protein_of_a_portal_are_layers(write, names):
    for number, name in enumerate(names):
        path = write(name, f"Hugo_Symbol\tA\tB\nKRAS\t{number}\t0.5\n" if number else "PATIENT_ID\tAGE\nA\t50\nB\t60\n")
    layers = read_cohort(path.parent).layers
    assert {name: layer.loc["A", "KRAS"] for name, layer in layers.items()} == {"cnv": 1, "protein": 3}


def test_clinical_data_of_cbioportals_api(write):
    rows = "A,s,OS_MONTHS,12\nA,s,OS_STATUS,1:DECEASED\nB,s,OS_STATUS,0:LIVING\nB,s,OS_MONTHS,24\n"
    cohort = read_cohort(write("api.csv", "patientId,studyId,clinicalAttributeId,value\n" + rows))
    assert cohort.outcome("OS").to_dict("list") == {"time": [365.25, 730.5], "event": [True, False]}


def test_biotab_with_its_later_visits(write):
    head = "bcr_patient_barcode\tpatient_id\tvital_status\tlast_contact_days_to\tdeath_days_to\tsite\tsite\n"
    head += "bcr_patient_barcode\tpatient_id\tvital_status\tdays_to_last_followup\tdays_to_death\tcity\torgan\n"
    head += "\t".join(["CDE_ID:1"] * 7) + "\n"
    rows = "TCGA-ZZ-0001\t0001\tAlive\t100\t[Not Applicable]\tSão Paulo\tLung\n"
    rows += "TCGA-ZZ-0002\t0002\tAlive\t50\t\tOslo\tLung\n"
    write("nationwidechildrens.org_clinical_patient_zz.txt", (head + rows).encode("latin-1"))
    later = head + "TCGA-ZZ-0001\t0001\tDead\t[Not Available]\t700\tOslo\tLung\n"
    cohort = read_cohort(write("nationwidechildrens.org_clinical_follow_up_v1.0_zz.txt", later).parent)
    assert cohort.outcome("OS").to_dict("list") == {"time": [700, 50], "event": [True, False]}
    assert cohort.clinical["organ"].to_dict() == {"TCGA-ZZ-0001": "Lung", "TCGA-ZZ-0002": "Lung"}


def test_mutations_of_cbioportals_api(write):
    names = "sampleId,patientId,hugoGeneSymbol,chr,startPosition,referenceAllele,variantAllele,mutationType"
    text = f"{names},tumorRefCount,tumorAltCount\nA-1,A,KRAS,12,500,C,T,Missense_Mutation,60,40\n"
    [call] = read_cohort(write("api.csv", text)).mutations.itertuples()
    assert (call.patient, call.gene, call.alt, call.ref_counts, call.alt_counts) == ("A", "KRAS", "T", 60, 40)
