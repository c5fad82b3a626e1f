import numpy as np
import pytest
import SimpleITK as sitk

from omics.radiomics import region_features


@pytest.fixture
def phantom():
    """A textured scan, and a mask whose one label is a lopsided ball, as SimpleITK images on one grid."""
    rng = np.random.default_rng(0)
    z, y, x = np.indices((12, 20, 24))
    labels = ((z - 5) ** 2 + (y - 8) ** 2 + (x - 13) ** 2 < 20).astype(np.uint8)
    images = [sitk.GetImageFromArray(array) for array in (rng.normal(60, 40, z.shape).astype(np.int16), labels)]
    for image in images:
        image.SetSpacing((0.75, 0.75, 2.5))
        image.SetOrigin((-10.0, 4.0, 30.0))
    return images


@pytest.fixture
def save(tmp_path):
    """save(image or array, name, like=image) writes a file and returns its path."""

    def write(image, name, like=None):
        if like is not None:
            image = sitk.GetImageFromArray(image)
            image.CopyInformation(like)
        sitk.WriteImage(image, tmp_path / name)
        return tmp_path / name

    return write


@pytest.fixture
def is_phantoms(phantom):
    """is_phantoms(row) tells whether a row holds the features of the phantom's ball."""
    image, mask = map(sitk.GetArrayFromImage, phantom)
    expected = region_features(image, mask == 1, voxel_volume=0.75 * 0.75 * 2.5)
    return lambda row: {name: row[name] for name in expected} == pytest.approx(expected)
