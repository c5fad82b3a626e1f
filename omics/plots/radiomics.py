"""A texture map drawn over its slice of the scan."""

import numpy as np
from matplotlib.axes import Axes

from omics.plots.style import axes, literal
from omics.radiomics.features import texture_map
from omics.radiomics.regions import Region


def plot_texture_map(
    region: Region, *, feature: str = "glszm_SmallAreaEmphasis", bin_width: float = 25.0, ax: Axes | None = None
) -> Axes:
    """Colour the region by a local feature, on the axial slice where it is largest, seen from the feet.

    Parameters
    ----------
    region
        A box of a scan with its mask, as `omics.radiomics.regions.load_region` returns it.
    feature, bin_width
        The feature's family and name, and the width of a grey level.

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> from omics.radiomics.geometry import Grid
    >>> from omics.radiomics.regions import Region
    >>> image, mask = np.random.default_rng(0).normal(80, 30, (5, 8, 8)), np.ones((5, 8, 8), bool)
    >>> ax = plot_texture_map(Region(image, mask, mask, Grid(np.array(image.shape), np.zeros(3), np.eye(3)[::-1])))
    """
    # Turn the array so that its axes run to the head, the back and the patient's left.
    directions = (region.grid.axes / region.grid.spacing)[::-1]
    order = np.abs(directions).argmax(axis=1)
    order = order if len(set(order)) == 3 else np.arange(3)
    backwards = tuple(np.flatnonzero(directions[range(3), order] < 0).tolist())
    image, mask = (np.flip(array.transpose(order), backwards) for array in (region.image.astype(float), region.mask))
    index = int(mask.sum(axis=(1, 2)).argmax())
    values = texture_map(image, mask, index, feature=feature, bin_width=bin_width, voxel_volume=region.voxel_volume)
    ax = axes(ax, (6.0, 4.5))
    _, height, width = region.grid.spacing[order]
    level = np.median(image[mask])
    half_window = min(np.ptp(image[index]) / 2, max(250, 3 * image[mask].std()))
    ax.imshow(image[index], cmap="gray", vmin=level - half_window, vmax=level + half_window, aspect=height / width)
    overlay = ax.imshow(values, cmap="inferno", alpha=0.85, interpolation="nearest", aspect=height / width)
    ax.figure.colorbar(overlay, ax=ax, shrink=0.8, label=literal(feature.removeprefix("original_")))
    ax.set_axis_off()
    return ax
