"""The counts behind texture features, in three dimensions with 26 neighbours (IBSI, sections 3.6 to 3.11).

The region is a flat array of grey-level codes from 1, with 0 outside it and in a border one voxel thick, so that a
neighbour is an offset and needs no bounds check.
"""

import numpy as np

from omics.core.kernels import kernel


@kernel()
def count_texture(
    codes: np.ndarray, voxels: np.ndarray, steps: np.ndarray, levels: int, longest: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Count pairs, runs, dependences and zones.

    Parameters
    ----------
    codes, voxels
        The flat array, and the rising positions of the region's voxels in it.
    steps
        The offset of the next voxel in each direction; all are positive.
    levels, longest
        The highest code, and the longest possible run.

    Returns
    -------
    pairs
        By direction, code and the next voxel's code.
    runs
        By direction, code and length.
    dependences
        By code and the size of the voxel's set of equal neighbours, itself included.
    zones
        For each voxel, the size of the zone that starts there, or 0.
    """
    pairs = np.zeros((len(steps), levels + 1, levels + 1), dtype=np.int32)
    runs = np.zeros((len(steps), levels + 1, longest + 1), dtype=np.int32)
    dependences = np.zeros((levels + 1, 2 * len(steps) + 2), dtype=np.int32)
    for voxel in voxels:
        code, equal = codes[voxel], 1
        for direction, step in enumerate(steps):
            ahead, continues = codes[voxel + step], codes[voxel - step] == code
            pairs[direction, code, ahead] += 1
            equal += (ahead == code) + continues
            if not continues:
                length = 1
                while codes[voxel + length * step] == code:
                    length += 1
                runs[direction, code, length] += 1
        dependences[code, equal] += 1

    unvisited, stack = codes.copy(), np.empty(len(voxels), dtype=np.int64)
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
    return pairs, runs, dependences, zones
