import shutil

import highdicom
import numpy as np
import pandas as pd
import pydicom
import pytest
import SimpleITK as sitk

from omics.errors import InputError
from omics.radiomics import extract
from omics.radiomics.extraction import extract_regions


def features(row):
    return pytest.approx({name: value for name, value in row.items() if name.startswith("original_")}, rel=1e-5)


def measured(row):
    return {name: value for name, value in row.items() if name.startswith("original_")}


def test_several_labels_are_asked_about_joined_or_all_measured(cli, phantom, save, tmp_path):
    phantom[1][1:4, 1:4, 1:3], phantom[1][0, 19, 11] = 2, 7
    files, out = (save(phantom[0], "ct.nii"), save(phantom[1], "mask.nii")), tmp_path / "rows.tsv"

    def voxels(*options):
        result = cli("radiomics", "extract", *files, *options, "--out", out)
        rows = None if result.code else pd.read_csv(out, sep="\t", dtype={"mask_label": str})
        return result.err if result.code else rows.set_index("mask_label")["voxels"].to_dict()

    assert "3 labels: 1, 2, 7" in voxels()
    assert voxels("--label", "all") == {"1": 365, "2": 18}
    assert voxels("--label", "2,1+2") == {"2": 18, "1+2": 383}
    assert "1 voxel" in voxels("--label", "1,7")
    with pytest.raises(InputError, match="this takes one"):
        extract(*files, label="all")


def test_a_masks_only_label_needs_no_naming(phantom, save, is_phantoms):
    row = extract(save(phantom[0], "ct.nii"), save(phantom[1] * 255, "mask.nii"))
    assert (is_phantoms(row), row["mask_label"]) == (True, "255")


def test_slicers_layers_are_told_apart_by_name(shared):
    folder = shared / "imaging/slicer"
    files = folder / "CTChest4.nrrd", folder / "SegmentationOverlapping.seg.nrrd"
    layers = sitk.GetArrayFromImage(sitk.ReadImage(files[1]))
    sphere, lung = layers[..., 1] == 1, layers[..., 0] == 5
    rows = extract_regions(*files, label="overlapping sphere, 5 + Overlapping Sphere")
    assert [row["voxels"] for row in rows] == [sphere.sum(), (sphere | lung).sum()]
    assert rows[0]["original_firstorder_Mean"] == pytest.approx(
        sitk.GetArrayFromImage(sitk.ReadImage(files[0]))[sphere].mean()
    )
    with pytest.raises(InputError, match=r"1 \(ribs\) and 1 \(overlapping sphere\)"):
        extract(*files, label=1)


@pytest.mark.parametrize("scan", ["image", "multiframe/mf.dcm"])
def test_a_dicom_segmentation_equals_its_label_map(shared, scan):
    folder = shared / "imaging/dcmqi_seg"
    row = extract(folder / scan, folder / "seg/label.seg")
    assert (row["voxels"], measured(row)) == (322, features(extract(folder / scan, folder / "nrrd/label.nrrd")))


def test_a_series_with_a_blank_identifier_is_read(shared):
    folder = shared.parent / "cases/images/blank_series_uid"
    assert [extract(folder / scan, folder / "label.nrrd")["voxels"] for scan in ("ct", "ct/1.dcm")] == [322, 322]


def test_contours_equal_their_label_map_and_may_lie_with_the_scan(shared, tmp_path):
    folder = shared / "imaging/rtstruct"
    shutil.copytree(folder / "image", tmp_path / "study", copy_function=shutil.copyfile)
    row = extract(tmp_path / "study", shutil.copy(folder / "mask/RS.dcm", tmp_path / "study"))
    assert (row["voxels"], measured(row)) == (5095, features(extract(folder / "image", folder / "PET_mask.nii.gz")))


def test_overlapping_segments_are_each_measured_and_must_be_this_scans(shared, tmp_path):
    folder, kinds = shared / "imaging/dcmqi_seg", highdicom.seg
    slices = sorted(map(pydicom.dcmread, folder.glob("image/*")), key=lambda one: one.ImagePositionPatient[2])
    voxels = np.zeros((3, slices[0].Rows, slices[0].Columns, 2), np.uint8)
    voxels[:2, 2:6, 3:9, 0] = voxels[1:, 4:9, 5:8, 1] = 1
    code = highdicom.sr.CodedConcept("85756007", "SCT", "Tissue")
    described = [kinds.SegmentDescription(number, name, code, code, "MANUAL") for number, name in enumerate("AB", 1)]
    made = kinds.Segmentation(slices, voxels, "BINARY", described, "1.2.3", 1, "1.2.4", 1, "maker", "model", "1", "1")
    made.save_as(tmp_path / "seg.dcm")
    rows = extract_regions(folder / "image", tmp_path / "seg.dcm", label="A,B,A+B")
    assert [row["voxels"] for row in rows] == [48, 30, 72]
    made.FrameOfReferenceUID = made.ReferencedSeriesSequence[0].SeriesInstanceUID = "1.2.5"
    made.save_as(tmp_path / "seg.dcm")
    with pytest.raises(InputError, match="another series"):
        extract(folder / "image", tmp_path / "seg.dcm", label="A")


def write_contours(path, image, squares):
    """Each square is (plane, low, high), in voxel indices."""
    content, region, drawn = pydicom.Dataset(), pydicom.Dataset(), pydicom.Dataset()
    content.Modality, content.StructureSetROISequence, content.ROIContourSequence = "RTSTRUCT", [region], [drawn]
    region.ROINumber, region.ROIName, drawn.ReferencedROINumber, drawn.ContourSequence = 3, "GTV+5, left", 3, []
    for plane, low, high in squares:
        corners = [(low, low), (high, low), (high, high), (low, high)]
        drawn.ContourSequence.append(contour := pydicom.Dataset())
        contour.ContourGeometricType = "CLOSED_PLANAR"
        points = [image.TransformContinuousIndexToPhysicalPoint((x, y, plane)) for x, y in corners]
        contour.ContourData = np.round(points, 4).ravel().tolist()
    content.save_as(path, implicit_vr=True)
    return path


def test_an_inner_contour_is_a_hole_and_contours_must_fit_the_scan(phantom, save, tmp_path):
    scan, path = save(phantom[0], "ct.nii"), tmp_path / "RS.dcm"
    write_contours(path, phantom[0], [(4, 1.6, 9.4), (4, 3.5, 5.5), (5, 1.6, 4.2)])
    row = extract(scan, path, label="gtv+5, left")
    assert (row["voxels"], row["mask_label"], row["mask_name"]) == (64 - 4 + 9, "3", "GTV+5, left")
    for planes, message in [([4.5], "between"), ([2, 4, 6], "skip slices"), ([40], "outside")]:
        with pytest.raises(InputError, match=message):
            extract(scan, write_contours(path, phantom[0], [(plane, 2.5, 6.5) for plane in planes]))


@pytest.mark.parametrize(
    ("scan", "mask"),
    [
        ("rtstruct/image", "rtstruct/mask/RS.dcm"),
        ("dcmqi_seg/image", "dcmqi_seg/seg/label.seg"),
        ("slicer/CTChest4.nrrd", "slicer/Segmentation.seg.nrrd"),
    ],
)
def test_a_cut_off_mask_is_refused(shared, tmp_path, scan, mask):
    whole, cut = (shared / "imaging" / mask).read_bytes(), tmp_path / mask.split("/")[-1]
    for share in (0.5, 0.9, 0.99):
        cut.write_bytes(whole[: int(len(whole) * share)])
        with pytest.raises(InputError):
            extract(shared / "imaging" / scan, cut, label="all")
