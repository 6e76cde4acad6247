"""What reading a file gives, and the step from columns to a matrix."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from svmqp.arrays import Array, Matrix
from svmqp.io.schema import Schema

_SMALL = 1_000_000  # cells: below this a matrix is dense, however many zeros it has


@dataclass(frozen=True, eq=False)
class Table:
    """The rows of a file, ready for `solve` or `predict`.

    `X`, `y`, `sample_weight` and `rows` have one entry for each usable row. `missing` has one
    for each row of data in the file, and is true where the row was left out for a missing value.
    """

    X: Matrix
    y: Array | None
    sample_weight: Array | None
    features: tuple[str, ...]
    target: str | None
    notes: tuple[str, ...]
    rows: Array  # numbered from 1, as an editor or a spreadsheet shows them
    missing: Array
    labelled: Array  # which entries of y were in the file: all of them, except in `read_like`
    schema: Schema


def assemble(parts: list[tuple[Array, int]], kept: Array) -> Matrix:
    """X from pairs of (numbers, 0) or (level indices, number of levels), in the kept rows."""
    rows = int(np.count_nonzero(kept))
    chosen = slice(None) if rows == len(kept) else kept
    starts = np.cumsum([0, *(levels or 1 for _, levels in parts)])
    width = int(starts[-1])
    if rows * width > _SMALL and width > 5 * len(parts):
        data, indices = np.ones((rows, len(parts))), np.empty((rows, len(parts)), dtype=np.int32)
        for j, (values, levels) in enumerate(parts):
            indices[:, j] = starts[j] + (values[chosen] if levels else 0)
            if not levels:
                data[:, j] = values[chosen]
        pointers = np.arange(rows + 1, dtype=np.int32) * len(parts)
        X = sparse.csr_array((data.ravel(), indices.ravel(), pointers), shape=(rows, width))
        X.eliminate_zeros()
        return X
    transposed = np.zeros((width, rows))
    for start, (values, levels) in zip(starts, parts, strict=False):
        if levels:
            transposed[start + values[chosen], np.arange(rows)] = 1
        else:
            transposed[start] = values[chosen]
    return np.ascontiguousarray(transposed.T)
