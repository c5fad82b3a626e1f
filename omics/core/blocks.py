"""Large tables in pieces that fit the processor's cache."""

_CELLS = 2**17
_FEWEST = 16  # Neighbours in memory are fetched together.


def spans(count: int, cells_each: int) -> list[slice]:
    """Cut ``count`` rows or columns into runs. Several steps on one run cost little more than one step."""
    step = max(_CELLS // max(cells_each, 1), _FEWEST)
    return [slice(start, start + step) for start in range(0, max(count, 1), step)]
