"""The counts behind texture features (IBSI, sections 3.6 to 3.11).

The region is a flat array ``codes`` of grey levels numbered from 1 to ``levels``, with 0 outside it and in a border, so
that a neighbour is an offset and needs no bounds check. ``voxels`` are the rising positions of the region's voxels, and
``steps`` the positive offsets of their neighbours, one for each direction. Both are unsigned, which spares numba its
test for negative indices.
"""

import numpy as np

from omics.core.kernels import kernel


@kernel()
def count_pairs(codes: np.ndarray, voxels: np.ndarray, steps: np.ndarray, levels: int) -> np.ndarray:
    """Count by direction, code and the next voxel's code."""
    pairs = np.zeros((len(steps), levels + 1, levels + 1), dtype=np.int32)
    for direction, step in enumerate(steps):
        for voxel in voxels:
            pairs[direction, codes[voxel], codes[voxel + step]] += 1
    return pairs[:, 1:, 1:]


@kernel()
def count_runs(codes: np.ndarray, voxels: np.ndarray, steps: np.ndarray, levels: int, longest: int) -> np.ndarray:
    """Count the runs that have at least each length, from 1 to ``longest + 1``, by direction and code."""
    runs = np.zeros((len(steps), levels + 1, longest + 2), dtype=np.int32)
    lengths = np.zeros(len(codes), dtype=np.uint16)
    for direction, step in enumerate(steps):
        for voxel in voxels:
            lengths[voxel] = lengths[voxel - step] * (codes[voxel - step] == codes[voxel]) + 1
            runs[direction, codes[voxel], lengths[voxel]] += 1
    return runs[:, 1:, 1:]


@kernel()
def compare_neighbours(
    tones: np.ndarray, voxels: np.ndarray, steps: np.ndarray, alpha: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return each voxel's number of neighbours within ``alpha`` of it, and its distance from their mean.

    ``tones`` is laid out as ``codes`` is, but holds the grey levels themselves.
    """
    alike, distances = np.zeros(len(voxels), dtype=np.int64), np.zeros(len(voxels))
    for position, voxel in enumerate(voxels):
        tone, close, present, total = tones[voxel], 0, 0, 0
        for step in steps:
            ahead, behind = tones[voxel + step], tones[voxel - step]
            present += (ahead > 0) + (behind > 0)
            close += ((ahead > 0) & (abs(ahead - tone) <= alpha)) + ((behind > 0) & (abs(behind - tone) <= alpha))
            total += ahead + behind
        alike[position], distances[position] = close, abs(tone - total / present) if present else 0
    return alike, distances


@kernel()
def zone_sizes(codes: np.ndarray, voxels: np.ndarray, steps: np.ndarray) -> np.ndarray:
    """Return, for each voxel, the size of the zone that starts there, or 0."""
    unvisited, stack = codes.copy(), np.empty(len(voxels), dtype=np.uint64)
    zones = np.zeros(len(voxels), dtype=np.int64)
    for position, first in enumerate(voxels):
        code = unvisited[first]
        if code == 0:
            continue
        unvisited[first], stack[0], pending = 0, first, 1
        while pending:
            pending -= 1
            voxel = stack[pending]
            zones[position] += 1
            for step in steps:
                for neighbour in (voxel + step, voxel - step):
                    if unvisited[neighbour] == code:
                        unvisited[neighbour], stack[pending] = 0, neighbour
                        pending += 1
    return zones
