"""The size and shape of a region (IBSI, section 3.1), from the mesh that marching cubes lay around it.

Each cube of eight neighbouring voxels has one of 256 patterns, and so one set of triangles. The mesh itself is never
built: area and volume follow from how often, and where, each pattern occurs.
"""

from functools import cache
from itertools import product

import numpy as np
from numpy.typing import ArrayLike

from omics.core.kernels import kernel
from omics.errors import InputError
from omics.radiomics.geometry import bounding_box

_CORNERS = np.array(list(product((0, 1), repeat=3)))
_FACES = ((0, 1, 3, 2), (4, 6, 7, 5), (0, 4, 5, 1), (2, 3, 7, 6), (0, 2, 6, 4), (1, 5, 7, 3))  # Anticlockwise.
_JOINING_CORNER = 6
"""Where a face's diagonals differ, the one like this corner is joined. That choice gives PyRadiomics' values."""


def shape_features(mask: ArrayLike, spacing: ArrayLike = (1, 1, 1)) -> dict[str, float]:
    """Return the shape features of a region.

    Parameters
    ----------
    mask
        True within the region, by plane, row and column.
    spacing
        Millimetres between voxels along those axes.

    Returns
    -------
    dict
        PyRadiomics' 14 features, and the three that it computes only on request.

    Examples
    --------
    >>> shape_features(np.ones((2, 3, 4)), (2, 1, 1))["VoxelVolume"]
    48.0
    """
    mask, spacing = np.asarray(mask, dtype=bool), np.asarray(spacing, dtype=float)
    padded = np.pad(mask[bounding_box(mask)], 1)
    area, volume = _area_and_volume(padded, spacing)
    least, minor, major = _axis_lengths(padded, spacing)
    vertices = _vertices(padded)
    by_plane, by_row, by_column = (_diameter(vertices * spacing, vertices[:, axis]) for axis in range(3))
    sphericity = (36 * np.pi * volume**2) ** (1 / 3) / area
    return {
        "Compactness1": sphericity**1.5 / (6 * np.pi),
        "Compactness2": sphericity**3,
        "Elongation": minor / major,
        "Flatness": least / major,
        "LeastAxisLength": least,
        "MajorAxisLength": major,
        "Maximum2DDiameterColumn": by_row,
        "Maximum2DDiameterRow": by_column,
        "Maximum2DDiameterSlice": by_plane,
        "Maximum3DDiameter": _diameter(vertices * spacing),
        "MeshVolume": volume,
        "MinorAxisLength": minor,
        "SphericalDisproportion": 1 / sphericity,
        "Sphericity": sphericity,
        "SurfaceArea": area,
        "SurfaceVolumeRatio": area / volume,
        "VoxelVolume": float(np.count_nonzero(padded) * spacing.prod()),
    }


def flat_shape_features(mask: np.ndarray, spacing: np.ndarray, axis: int) -> dict[str, float]:
    """Return the shape features of a region that lies in one slice across ``axis``, by marching squares."""
    inside, spacing = mask[bounding_box(mask)], np.delete(spacing, axis)
    if inside.shape[axis] > 1:
        raise InputError(f"shape2D needs a region in one slice, and this one has {inside.shape[axis]}. Ask for shape.")
    padded = np.pad(inside.squeeze(axis), 1)
    counts = np.bincount(_patterns(padded).ravel(), minlength=16)
    corners = counts[[1, 2, 4, 8]].sum() + 2 * counts[[6, 9]].sum()
    notches, halves = counts[[7, 11, 13, 14]].sum(), np.array([counts[[5, 10]].sum(), counts[[3, 12]].sum()])
    area = float((corners / 8 + notches * 7 / 8 + halves.sum() / 2 + counts[15]) * spacing.prod())
    perimeter = float((corners + notches) * np.hypot(*spacing) / 2 + halves @ spacing)
    minor, major = _axis_lengths(padded, spacing)
    return {
        "Elongation": minor / major,
        "MajorAxisLength": major,
        "MaximumDiameter": _diameter(_vertices(padded) * spacing),
        "MeshSurface": area,
        "MinorAxisLength": minor,
        "Perimeter": perimeter,
        "PerimeterSurfaceRatio": perimeter / area,
        "PixelSurface": float(np.count_nonzero(padded) * spacing.prod()),
        "SphericalDisproportion": perimeter / (4 * np.pi * area) ** 0.5,
        "Sphericity": (4 * np.pi * area) ** 0.5 / perimeter,
    }


def _patterns(padded: np.ndarray) -> np.ndarray:
    """Return each cube's, or square's, corners as the bits of a number."""
    patterns = padded.view(np.uint8)
    for step, axis in enumerate(reversed(range(padded.ndim))):
        before = (slice(None),) * axis
        patterns = patterns[*before, :-1] | patterns[*before, 1:] << 2**step
    return patterns


def _area_and_volume(padded: np.ndarray, spacing: np.ndarray) -> tuple[float, float]:
    patterns = _patterns(padded)
    places = np.nonzero((patterns > 0) & (patterns < 255))
    found, which, counts = np.unique(patterns[places], return_inverse=True, return_counts=True)
    centres = np.column_stack([np.bincount(which, along) for along in places]) / counts[:, None]
    pieces = [_triangles(int(pattern)) for pattern in found]
    owners = np.repeat(range(len(found)), [len(piece) for piece in pieces])
    triangles = (np.concatenate(pieces) + centres[owners, None]) * spacing
    normals = _normals(triangles) * counts[owners, None]
    return float(np.linalg.norm(normals, axis=1).sum()), abs(float((normals * triangles[:, 0]).sum())) / 3 or np.nan


def _normals(triangles: np.ndarray) -> np.ndarray:
    """Return the normals of triangles, each as long as its triangle's area."""
    first, second, third = np.moveaxis(triangles, -2, 0)
    return np.cross(second - first, third - first) / 2


@cache
def _triangles(pattern: int) -> np.ndarray:
    """Trace the loops in which the surface meets a cube's faces, and fill each."""
    inside = [pattern >> corner & 1 for corner in range(8)]
    turn, following = -1 if inside[_JOINING_CORNER] else 1, {}
    for face in _FACES:
        edges = [edge for edge in zip(face, face[1:] + face[:1], strict=True) if inside[edge[0]] != inside[edge[1]]]
        for position, edge in enumerate(edges):
            if inside[edge[1]]:
                following[edge] = edges[(position + turn) % len(edges)][::-1]
    loops = []
    while following:
        edge, loop = next(iter(following)), []
        while edge in following:
            loop.append(edge := following.pop(edge))
        loops.append(_filled(_CORNERS[np.array(loop)].mean(axis=1)))
    return np.concatenate(loops)


def _filled(loop: np.ndarray) -> np.ndarray:
    """Return the largest surface in a loop that has no mirror image to tie with; of equals, that with short sides."""
    options = loop[np.array(_triangulations(0, len(loop) - 1))]
    normals = _normals(options)
    areas, stretched = (np.linalg.norm(normals * scale, axis=2).sum(axis=1) for scale in (1, [1, np.e, np.pi**2]))
    has_twin = ((np.abs(areas[:, None] - areas) < 1e-9) & (np.abs(stretched[:, None] - stretched) > 1e-9)).any(axis=1)
    sides = np.linalg.norm(options - np.roll(options, 1, axis=2), axis=3).sum(axis=(1, 2))
    return options[(areas * ~has_twin - 1e-6 * sides).argmax()]


@cache
def _triangulations(first: int, last: int) -> list[list[tuple[int, int, int]]]:
    return [
        [*left, *right, (first, apex, last)]
        for apex in range(first + 1, last)
        for left, right in product(_triangulations(first, apex), _triangulations(apex, last))
    ] or [[]]


def _vertices(padded: np.ndarray) -> np.ndarray:
    """Return the points halfway between a voxel of the region and a neighbour outside it."""
    halves = np.eye(padded.ndim) / 2
    return np.concatenate([np.argwhere(np.diff(padded, axis=axis)) + half for axis, half in enumerate(halves)])


def _axis_lengths(padded: np.ndarray, spacing: np.ndarray) -> list[float]:
    covariance = np.cov(np.nonzero(padded), bias=True) * np.outer(spacing, spacing)
    return (4 * np.sqrt(np.linalg.eigvalsh(covariance).clip(0))).tolist()


def _diameter(points: np.ndarray, planes: np.ndarray | None = None) -> float:
    """Return the longest distance between two points, or between two in the same plane."""
    groups = np.zeros(len(points), dtype=np.int16) if planes is None else (2 * planes).astype(np.int16)
    order = groups.argsort(kind="stable")
    return _longest_within(points[order], np.append(0, np.flatnonzero(np.diff(groups[order], append=-1)) + 1))


@kernel()
def _longest_within(points: np.ndarray, bounds: np.ndarray) -> float:
    """Try pairs from the outside in. Two points are no further apart than the sum of their distances from a centre."""
    longest = 0.0
    for group in range(len(bounds) - 1):
        members = points[bounds[group] : bounds[group + 1]]
        radii = np.zeros(len(members))
        for along in members.T:
            radii += (along - (along.min() + along.max()) / 2) ** 2
        radii = np.sqrt(radii)
        order = np.flatnonzero(radii + radii.max() > longest)
        order = order[np.argsort(-radii[order])]
        members, radii = members[order], radii[order]
        for first in range(len(members)):
            for second in range(first):
                if radii[first] + radii[second] <= longest:
                    break
                square = 0.0
                for axis in range(points.shape[1]):
                    square += (members[first, axis] - members[second, axis]) ** 2
                if square > longest**2:
                    longest = square**0.5
    return longest
