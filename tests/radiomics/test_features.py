import ast
import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, strategies as st
from hypothesis.extra.numpy import arrays
from scipy import ndimage
from scipy.spatial.distance import cdist

from omics.errors import InputError
from omics.radiomics import Settings, extract, read_params, region_features, shape_features
from omics.radiomics.features import texture_map

ABDOMEN = ("abdominal_ct/ct_3mm.nii.gz", "abdominal_ct/pancreas_mask_3mm.nii.gz")
PHANTOM = ("ibsi1_digital_phantom/image.nii.gz", "ibsi1_digital_phantom/mask.nii.gz")
CASES = {
    "abdominal_ct": (ABDOMEN, Settings()),
    "abdominal_ct_windowed": (ABDOMEN, Settings("paper")),
    "ibsi1_digital_phantom": (PHANTOM, Settings(bin_width=1)),
} | {
    name: ((f"pyradiomics_tests/{name}_image.nrrd", f"pyradiomics_tests/{name}_label.nrrd"), Settings())
    for name in ("brain1", "brain2", "breast1")
}
# IBSI's tag for each of a family's features, in our order; "-" where it has no such feature.
IBSI_TAGS = {
    "shape": (
        "morph_{}",
        "pca_elongation pca_flatness pca_least_axis pca_maj_axis - - - diam volume pca_min_axis sphericity area_mesh "
        "av vol_approx",
    ),
    "firstorder": (
        "{}",
        "stat_p10 stat_p90 stat_energy ih_entropy stat_iqr stat_kurt stat_max stat_mad stat_mean stat_median stat_min "
        "stat_range stat_rmad stat_rms stat_skew - ih_uniformity stat_var",
    ),
    "glcm": (
        "cm_{}_3D_avg",
        "auto_corr clust_prom clust_shade clust_tend contrast corr diff_avg diff_entr diff_var inv_diff inv_diff_mom "
        "inv_diff_mom_norm inv_diff_norm info_corr1 info_corr2 inv_var joint_avg energy joint_entr - joint_max sum_avg "
        "sum_entr joint_var",
    ),
    "glrlm": (
        "rlm_{}_3D_avg",
        "glnu glnu_norm gl_var hgre lre lrhge lrlge lgre rl_entr rlnu rlnu_norm r_perc rl_var sre srhge srlge",
    ),
    "glszm": (
        "szm_{}_3D",
        "glnu glnu_norm gl_var hgze lze lzhge lzlge lgze zsnu zsnu_norm sze szhge szlge zs_entr z_perc zs_var",
    ),
    "gldm": ("ngl_{}_3D", "dc_entr dcnu dcnu_norm dc_var glnu gl_var hgce hde hdhge hdlge lgce lde ldhge ldlge"),
    "ngtdm": ("ngt_{}_3D", "busyness coarseness complexity contrast strength"),
}


def features_of(shared, case):
    files, settings = CASES[case]
    row = extract(*(shared / "imaging" / file for file in files), settings)
    return pd.Series(row).filter(like="original_").astype(float)


@pytest.mark.parametrize("case", CASES)
def test_all_88_features_equal_pyradiomics(shared, case):
    reference = pd.read_csv(shared / "imaging/pyradiomics_88_reference.csv", index_col=0)[case]
    pd.testing.assert_series_equal(
        features_of(shared, case)[reference.index], reference, rtol=1e-9, atol=0, check_names=False
    )


_RANGE_2D, _IBSI = {"resegment": (-500, 400), "force_2d": True}, {"convention": "ibsi", "interpolator": "Linear"}
IBSI_CONFIGURATIONS = {
    "digital_phantom": Settings(bin_width=1),
    "config_A": Settings(**_RANGE_2D, **_IBSI),
    "config_B": Settings(resample=(2, 2, 0), bin_count=32, **_RANGE_2D, **_IBSI),
    "config_C": Settings(resample=(2, 2, 2), resegment=(-1000, 400), **_IBSI),
    "config_D": Settings(resample=(2, 2, 2), resegment_sigma=(-3, 3), bin_count=32, **_IBSI),
    "config_E": Settings(
        resample=(2, 2, 2), resegment=(-1000, 400), resegment_sigma=(-3, 3), bin_count=32, convention="ibsi"
    ),
}


@pytest.mark.parametrize(("name", "settings"), IBSI_CONFIGURATIONS.items(), ids=list(IBSI_CONFIGURATIONS))
def test_features_are_within_ibsi_tolerance(shared, name, settings):
    reference = pd.read_csv(shared / f"imaging/ibsi1_reference_values/{name}.csv", index_col="tag")
    folder = shared / "imaging" / ("ibsi1_ct_phantom_NONCOMMERCIAL" if "config" in name else "ibsi1_digital_phantom")
    ours = pd.Series(extract(folder / "image.nii.gz", folder / "mask.nii.gz", settings)).filter(like="original_")
    ours["original_firstorder_Kurtosis"] -= 3  # IBSI reports the excess.
    if name == "digital_phantom":  # IBSI takes the sample covariance, which differs among 74 voxels.
        ours[ours.index.str.endswith("AxisLength")] *= (74 / 73) ** 0.5
    tags = [form.format(tag) if tag != "-" else "" for form, names in IBSI_TAGS.values() for tag in names.split()]
    if settings.force_2d:
        tags = [tag.replace("3D_avg", "2_5D_avg").replace("3D", "2_5D") for tag in tags]
    table = reference.join(pd.Series(ours.to_numpy(float), tags, name="ours").drop(""), how="right")
    assert len(table) == 102
    expected, tolerance = table["reference value"].astype(float), table["tolerance"].astype(float).fillna(0)
    # The reference values are rounded to three significant digits.
    is_near = ((table["ours"] - expected).abs() <= tolerance) | (
        table["ours"].map("{:.3g}".format).map(float) == expected
    )
    assert table.loc[~is_near, ["ours", "reference value", "tolerance"]].to_dict("index") == {}


def test_1037_features_equal_pyradiomics(shared, cli, tmp_path):
    folder, params = shared / "imaging/slicer", tmp_path / "params.yaml"
    reference = pd.read_csv(folder / "pyradiomics_3.0.1_label5.csv", index_col=0)["value"]
    params.write_text("imageType: {Original: {}, Wavelet: {}, LoG: {sigma: [3.0, 5.0]}}\nsetting: {label: 5}")
    files = (folder / "CTChest4.nrrd", folder / "Segmentation.seg.nrrd", "--out", tmp_path / "row.tsv")
    for options in (["--params", params], ["--label", "Right lung", "--wavelet", "coif1", "--log", "3,5"]):
        assert cli("radiomics", "extract", *files, *options).code == 0
        row = pd.read_csv(tmp_path / "row.tsv", sep="\t").iloc[0]
        assert (row["mask_label"], row["mask_name"], len(row) - 8) == (5, "right lung", 1037)
        np.testing.assert_allclose(row[reference.index].astype(float), reference, rtol=1e-6)


@pytest.mark.parametrize(
    "case", ["2d", "FBN", "combined", "flatRegion", "normalization", "resampling", "resegmentation"]
)
@pytest.mark.parametrize("scan", ["brain1", "breast1"])
def test_settings_give_pyradiomics_recorded_values(shared, tmp_path, scan, case):
    folder = shared / "imaging/pyradiomics_tests"
    for file in folder.glob("baseline/*.csv"):
        if (recorded := pd.read_csv(file, index_col=0).get(f"{scan}_{case}")) is not None:
            setting = ast.literal_eval(recorded["diagnostics_Configuration_Settings"])
            (tmp_path / "params.json").write_text(json.dumps({"setting": setting}))
            row = extract(
                folder / f"{scan}_image.nrrd", folder / f"{scan}_label.nrrd", read_params(tmp_path / "params.json")
            )
            expected = recorded.filter(regex="^original_").astype(float).to_dict()
            assert {name: row[name] for name in expected} == pytest.approx(expected, rel=1e-6, abs=1e-7)


@given(arrays(bool, (3, 4, 5)))
def test_diameters_equal_a_search_of_all_pairs(mask):
    mask[0, 0, :2], spacing = True, np.array([2.5, 1, 0.7])
    padded = np.pad(mask, 1)
    points = np.vstack([np.argwhere(np.diff(padded, axis=axis)) + np.eye(3)[axis] / 2 for axis in range(3)]) * spacing
    distances, features = cdist(points, points), shape_features(mask, spacing)
    assert features["Maximum3DDiameter"] == pytest.approx(distances.max())
    for axis, name in enumerate(["Slice", "Column", "Row"]):
        in_plane = points[:, None, axis] == points[:, axis]
        assert features[f"Maximum2DDiameter{name}"] == pytest.approx(distances[in_plane].max())


def test_the_papers_preset_keeps_its_88(shared):
    assert [len(features_of(shared, case)) for case in ("abdominal_ct", "abdominal_ct_windowed")] == [107, 88]


@given(arrays(np.int8, (3, 4, 5), elements=st.integers(0, 4)), st.permutations(range(3)))
def test_features_are_finite_blind_to_orientation_and_count_zones(levels, order):
    levels[0, 0, :2] = levels[0, 0, :2].clip(1)
    features = region_features(levels, levels > 0, bin_width=1)
    turned = levels.transpose(order)[::-1]
    assert np.isfinite(list(features.values())).all()
    assert region_features(turned, turned > 0, bin_width=1) == pytest.approx(features, abs=1e-6)
    zones = sum(ndimage.label(levels == level, np.ones((3, 3, 3)))[1] for level in range(1, 5))
    assert features["original_glszm_ZonePercentage"] == pytest.approx(zones / (levels > 0).sum())


def test_faint_values_have_the_shape_of_strong_ones():
    image = np.random.default_rng(0).exponential(size=(4, 4, 4))
    strong, faint = (region_features(image * scale, image > 0, bin_width=scale) for scale in (1, 2.0**-400))
    for name in ("firstorder_Skewness", "firstorder_Kurtosis", "glcm_Contrast"):
        assert faint[f"original_{name}"] == pytest.approx(strong[f"original_{name}"])


def test_a_constant_region_has_pyradiomics_conventions():
    features = region_features(np.full((3, 3, 3), 0.1), np.ones((3, 3, 3)))
    ones = ["glcm_Correlation", "glcm_MCC", "glcm_Idmn", "firstorder_Uniformity"]
    zeros = ["glcm_Imc1", "glcm_Imc2", "glcm_InverseVariance", "firstorder_Skewness", "firstorder_Kurtosis"]
    assert [features[f"original_{name}"] for name in ones + zeros] == [1] * 4 + [0] * 5


def test_a_single_slice_has_runs_in_its_own_four_directions():
    features = region_features(np.ones((1, 2, 2)), np.ones((1, 2, 2)))
    assert features["original_glrlm_RunPercentage"] == pytest.approx(np.mean([2, 2, 3, 3]) / 4)


@pytest.mark.parametrize(
    ("image", "mask", "message"),
    [
        ([1, 2], [0, 0], "empty"),
        ([1, 2], [0, 1], "1 voxel"),
        ([1, np.nan], [1, 1], "not finite"),
        ([1, 2], [1], "shape"),
        ([1, -3e38], [1, 1], "Check the scan"),
        ([1, 1e9], [1, 1], "`bin_width`"),
        (np.arange(2000) * 25, np.ones(2000), "`bin_width`"),
    ],
)
def test_regions_without_features_are_refused(image, mask, message):
    with pytest.raises(InputError, match=message):
        region_features([[image]], [[mask]])


def test_texture_map_is_the_feature_of_each_window():
    image = np.random.default_rng(0).integers(0, 100, (5, 7, 7))
    mask = np.indices(image.shape)[2] < 6
    values = texture_map(image, mask, 2)
    window = np.s_[:, 1:6, 1:6]
    assert values[3, 3] == pytest.approx(
        region_features(image[window], mask[window])["original_glszm_SmallAreaEmphasis"]
    )
    assert np.array_equal(np.isnan(values), ~mask[2])
