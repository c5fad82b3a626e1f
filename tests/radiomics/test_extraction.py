import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import SimpleITK as sitk

from omics.errors import InputError
from omics.radiomics import Settings, extract, read_params
from omics.radiomics.extraction import extract_regions
from omics.radiomics.geometry import Grid
from omics.radiomics.masks import Mask, Segment
from pipelines import radiomics


@pytest.mark.parametrize("orientation", ["RAS", "SPL", "LIA"])
def test_a_turned_and_cropped_mask_marks_the_same_voxels(phantom, save, is_phantoms, orientation):
    mask = sitk.DICOMOrient(phantom[1][5:, 2:, :], orientation)
    assert is_phantoms(extract(save(phantom[0], "image.nii"), save(mask, "mask.nii")))


def test_a_mask_on_another_grid_needs_leave(phantom, save, is_phantoms):
    image, fine = save(phantom[0], "image.nii"), sitk.Expand(phantom[1], [3, 3, 1], sitk.sitkNearestNeighbor)
    with pytest.raises(InputError, match=r"another grid.*align.mask"):
        extract(image, save(fine, "mask.nii"))
    assert is_phantoms(extract(image, save(fine, "mask.nii"), align_mask=True))
    phantom[1].SetOrigin((-10, 4, 32.5))
    with pytest.raises(InputError, match="another grid"):
        extract(image, save(phantom[1], "mask.nii"))
    phantom[1].SetOrigin((500, 4, 30))
    with pytest.raises(InputError, match="outside"):
        extract(image, save(phantom[1], "mask.nii"), align_mask=True)


@pytest.mark.parametrize("resample", [None, (1, 1, 2)])
def test_filters_of_a_box_equal_those_of_the_whole_scan(save, resample):
    voxels = np.random.default_rng(0).normal(0, 100, (9, 61, 70))
    mask = np.zeros(voxels.shape, np.uint8)
    mask[:4, 28:34, 30:37] = 1
    files = [save(sitk.GetImageFromArray(array), f"{name}.nii") for name, array in (("ct", voxels), ("mask", mask))]
    images = {"Wavelet": {"wavelet_levels": 2}, "LoG": {"sigma": [1.0]}, "Gradient": {}}
    box, whole = (
        extract(*files, Settings(resample=resample, images=images | more, features={"firstorder": ()}))
        for more in ({}, {"Square": {}})  # Square needs the whole scan.
    )
    names = [name for name in box if "firstorder" in name]
    assert [box[name] for name in names] == pytest.approx([whole[name] for name in names], rel=1e-5)


def test_a_parameter_file_is_recorded_whole(tmp_path):
    (tmp_path / "p.yaml").write_text(
        "imageType: {LoG: {sigma: [1, 2.5], binWidth: 5}, Wavelet: }\nfeatureClass: {glcm: [Idm], shape: }\n"
        "setting: {normalize: true, resampledPixelSpacing: [2, 2, 0], interpolator: 2, resegmentRange: [-3, 3],\n"
        "  resegmentMode: sigma, label: 4}"
    )
    settings = read_params(tmp_path / "p.yaml")
    assert (settings.interpolator, settings.pad, settings.resegment_sigma, settings.label) == ("Linear", 5, (-3, 3), 4)
    assert Settings.parse(str(settings)) == settings
    assert settings.by_image()["LoG"].bin_width == 5


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("setting: {binwidth: 5}", "'binwidth' is not supported"),
        ("setting: {binCount: many}", "binCount cannot take 'many'"),
        ("setting: {symmetricalGLCM: false}", "symmetricalGLCM"),
        ("settings: {binWidth: 5}", "no section"),
        ("imageType: {LBP3D: {}}", "LBP3D"),
        ("imageType: {LoG: {}}", "widths"),
        ("imageType: {Wavelet: {resegmentRange: [0]}}", "every image"),
        ("featureClass: {glcm: [Beauty]}", "no feature 'Beauty'"),
        ("imageType: {Wavelet: {wavelet: wiggle}}", "no wavelet"),
        ("setting: {minimumROISize: 9999}", "too few"),
        ("setting: {resegmentRange: [9999]}", "No voxel"),
        ("- a list", "names with their values"),
        ("setting: [", "cannot be used"),
    ],
)
def test_a_parameter_file_is_followed_or_refused(phantom, save, tmp_path, text, message):
    (tmp_path / "p.yaml").write_text(text)
    with pytest.raises(InputError, match=message):
        extract(save(phantom[0], "image.nii"), save(phantom[1], "mask.nii"), read_params(tmp_path / "p.yaml"))


@pytest.mark.parametrize("settings", [Settings(), Settings("paper"), Settings(resample=(1, 1, 1))], ids=str)
@pytest.mark.parametrize(("suffix", "value"), [("nii.gz", np.nan), ("nii", -np.inf), ("nrrd", np.inf)])
def test_non_finite_voxels_matter_only_in_the_region(phantom, save, suffix, value, settings):
    voxels, mask = sitk.GetArrayFromImage(phantom[0]).astype(np.float32), save(phantom[1], "mask.nii")
    voxels[0, -1, 0] = value
    row = extract(save(voxels, f"image.{suffix}", like=phantom[0]), mask, settings)
    assert np.isfinite(pd.Series(row).filter(like="original_").astype(float)).all()
    voxels[5, 8, 13] = value
    with pytest.raises(InputError, match="not finite"):
        extract(save(voxels, f"image.{suffix}", like=phantom[0]), mask, settings)


def test_bad_cases_end_with_a_message(cli, phantom, save, tmp_path):
    image, mask = save(phantom[0], "image.nii"), save(phantom[1], "mask.nii")
    (tmp_path / "notes.nii").write_text("not an image")
    for arguments, message in [
        ([image, save(phantom[1] * 0, "empty.nii")], "is empty"),
        ([image, mask, "--label", 7], "no label 7. Its values include 1:"),
        ([image, mask, "--label", 0], "background"),
        ([image, mask, "--bin-width", 0], "positive"),
        ([image, mask, "--resample", "0.001"], "Raise --resample"),
        ([image, mask, "--resample", "1e-300"], "0.001 to 100 mm"),
        ([image, mask, "--bin-width", "1e-9"], "Raise --bin-width"),
        ([save(phantom[0] - 900, "air.nii"), mask, "--preset", "paper"], "under 0 HU"),
        ([save(sitk.JoinSeries([phantom[0]] * 2), "phases.nii"), mask], "several values"),
        ([save(sitk.Compose([phantom[0]] * 3), "colour.nrrd"), mask], "several values"),
        ([tmp_path / "notes.nii", mask], "cannot be read"),
        ([tmp_path / "absent.nii", mask], "does not exist"),
        ([image], "Name its mask"),
    ]:
        result = cli("radiomics", "extract", *arguments, "--out", tmp_path / "features.tsv")
        assert (result.code, message in result.err) == (2, True), result.err
    assert not (tmp_path / "features.tsv").exists()


def test_a_sheet_names_its_failures_and_resumes(cli, phantom, save, tmp_path, monkeypatch):
    phantom[1][1:4, 1:4, 1:3] = 2
    save(phantom[0], "a.nii"), save(phantom[1], "mask.nii")
    sheet, out = tmp_path / "cases.csv", tmp_path / "features.tsv"
    sheet.write_text(
        "ID;Image;Mask;Label;Vendor\n007;b.nii;mask.nii;1;GE\n008;a.nii;mask.nii;2;\n009;a.nii;mask.nii;1;\n"
    )
    result = cli("radiomics", "extract", sheet, "--out", out)
    assert (result.code, "Case 007 failed" in result.err) == (2, True)
    assert "b.nii does not exist" in (tmp_path / "features.failures.tsv").read_text()
    save(phantom[0] + 25, "b.nii")
    calls = []
    monkeypatch.setattr(
        radiomics, "extract_regions", lambda *args, **options: calls.append(args) or extract_regions(*args, **options)
    )
    assert cli("radiomics", "extract", sheet, "--out", out).code == 0
    table = pd.read_csv(out, sep="\t", dtype={"ID": str}).set_index("ID")
    assert (len(calls), list(table.index), table.loc["008", "voxels"]) == (1, ["007", "008", "009"], 18)
    assert table.loc["007", "vendor"] == "GE"
    assert not (tmp_path / "features.failures.tsv").exists()
    assert cli("radiomics", "extract", sheet, "--out", out, "--bin-width", 10).code == 0
    assert len(calls) == 4
    assert "is an input" in cli("radiomics", "extract", sheet, "--out", sheet).err
    assert "is an input" in cli("radiomics", "extract", sheet, "--out", tmp_path / "mask.nii").err


@pytest.mark.parametrize(
    ("column", "values", "option", "expected"),
    [
        ("Label", ["2", "1.0"], 1, [2, 1]),
        ("Label", ["1", "1"], 2, [2, 2]),
        ("label", ["0", "1"], 1, [1, 1]),
        ("label", ["1a", "2b"], 1, [1, 1]),
        ("Mask label", ["3", ""], 2, [3, 2]),
    ],
)
def test_a_label_column_is_the_masks_value_or_an_outcome_but_never_both(tmp_path, column, values, option, expected):
    (tmp_path / "cases.csv").write_text(
        "\n".join([f"image,mask,{column}", *(f"ct\\a.nii,m.nii,{one}" for one in values)])
    )
    cases = radiomics.read_sheet(tmp_path / "cases.csv", option)
    assert [int(case.label) for case in cases] == expected
    assert (column in cases[0].columns) == (values != ["2", "1.0"])
    assert cases[0].image == tmp_path / "ct/a.nii"


def test_a_mask_that_its_writer_scaled_keeps_its_labels(phantom, save, is_phantoms):
    mask = sitk.GetArrayFromImage(phantom[1]) * 1.00000006
    assert is_phantoms(extract(save(phantom[0], "image.nii"), save(mask, "mask.nii", like=phantom[1])))


def test_a_region_within_one_bin_gets_a_warning(phantom, save, caplog):
    extract(save(phantom[0], "image.nii"), save(phantom[1], "mask.nii"), Settings(bin_width=1000))
    assert "Lower `bin_width`" in caplog.text


def test_a_vast_region_is_refused_before_it_is_read():
    corners = Segment(1, "", lambda: [(np.array([plane, 0, 0]), np.eye(1000, dtype=bool)[None]) for plane in (0, 299)])
    with pytest.raises(InputError, match="300,000,000 voxels"):
        Mask(Path("vast.nii"), Grid(np.array([300, 1000, 1000]), np.zeros(3), np.eye(3)), [corners]).outline([corners])


def test_map_draws_a_figure(cli, phantom, save, tmp_path):
    arguments = [
        "radiomics",
        "map",
        save(phantom[0], "a.nii"),
        save(phantom[1], "b.nii"),
        "--out",
        tmp_path / "map.svg",
    ]
    assert cli(*arguments, "--feature", "glcm_Contrast").code == 0
    assert "glcm_Contrast" in (tmp_path / "map.svg").read_text()
    assert "no feature 'glcm_Beauty'" in cli(*arguments, "--feature", "glcm_Beauty").err


def test_extraction_loads_no_modelling_library():
    code = "import sys, pipelines.radiomics, omics.radiomics.features; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert not {"pandas", "sklearn", "matplotlib", "tensorflow", "pydantic", "pydicom"} & set(loaded)


def test_a_scan_and_mask_in_each_others_place_are_refused(phantom, save):
    voxels = sitk.GetArrayFromImage(phantom[0])
    voxels[5, 8, 12:15] = 1
    with pytest.raises(InputError, match="Name the scan first"):
        extract(save(phantom[1], "mask.nii"), save(voxels, "image.nii", like=phantom[0]))
