import numpy as np
import pandas as pd
import pytest
from hypothesis import given, strategies as st
from hypothesis.extra.numpy import arrays
from scipy import ndimage

from omics.errors import InputError
from omics.radiomics import Settings, extract, region_features, texture_map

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
}


def features_of(shared, case):
    files, settings = CASES[case]
    row = extract(*(shared / "imaging" / file for file in files), settings)
    return pd.Series(row).filter(like="original_").astype(float)


@pytest.mark.parametrize("case", CASES)
def test_all_88_features_equal_pyradiomics(shared, case):
    reference = pd.read_csv(shared / "imaging/pyradiomics_88_reference.csv", index_col=0)[case]
    pd.testing.assert_series_equal(features_of(shared, case), reference, rtol=1e-9, atol=0, check_names=False)


def test_86_features_are_within_ibsi_tolerance(shared):
    reference = pd.read_csv(shared / "imaging/ibsi1_reference_values/digital_phantom.csv", index_col="tag")
    ours = features_of(shared, "ibsi1_digital_phantom")
    ours["original_firstorder_Kurtosis"] -= 3  # IBSI reports the excess.
    tags = [form.format(tag) if tag != "-" else None for form, names in IBSI_TAGS.values() for tag in names.split()]
    compared = {tag: value for tag, value in zip(tags, ours, strict=True) if tag}
    assert len(compared) == 86
    for tag, value in compared.items():
        expected, tolerance = reference.loc[tag, ["reference value", "tolerance"]].astype(float).fillna(0)
        # The reference values are rounded to three significant digits.
        assert abs(value - expected) <= tolerance or float(f"{value:.3g}") == expected, tag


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
