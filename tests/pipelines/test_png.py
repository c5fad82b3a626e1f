import numpy as np
import pytest
from PIL import Image

from omics.plots.style import axes, save_figure
from pipelines.report.png import write_png


def test_the_pixels_and_resolution_are_those_that_matplotlib_writes(tmp_path):
    ax = axes(size=(2.37, 1.91))
    ax.imshow(np.random.default_rng(0).random((9, 9)))
    ax.figure.set(dpi=300, layout_engine="none")
    write_png(ax.figure, tmp_path / "ours.png")
    save_figure(ax, tmp_path / "theirs.png")
    with Image.open(tmp_path / "ours.png") as ours, Image.open(tmp_path / "theirs.png") as theirs:
        np.testing.assert_array_equal(ours, theirs)
        assert ours.info["dpi"] == pytest.approx(theirs.info["dpi"])
