"""Each descriptor's few nearest among others, within a radius.

The targets are sorted along their first number, and each query scans outward from its place among them until the gap
in that number alone is too wide. A block of the scan is one vector operation, which in seven dimensions is several
times as fast as a k-d tree.
"""

import numpy as np
from numba import njit

BLOCK = 32
DIMENSIONS = 7  # a constant, so that the scan is unrolled
FAR = 1e9  # pads the last block


def nearest(queries: np.ndarray, targets: np.ndarray, count: int, radius: float) -> tuple[np.ndarray, np.ndarray]:
    """Shapes (queries, count), nearest first: squared distances, and rows of `targets`, or -1 past the radius."""
    order = np.argsort(targets[:, 0], kind="stable")
    padded = np.full((-(-len(targets) // BLOCK) * BLOCK, DIMENSIONS), FAR, np.float32)
    padded[: len(targets)] = targets[order]
    blocks = np.ascontiguousarray(padded.reshape(-1, BLOCK, DIMENSIONS).transpose(0, 2, 1))
    starts = np.searchsorted(blocks[1:, 0, 0], queries[:, 0])
    squares, places = np.full((len(queries), count), radius**2, np.float32), np.full((len(queries), count), -1)
    _scan(queries, blocks, starts, squares, places)
    return squares, np.r_[order, -1][places]


@njit(cache=True, fastmath=True)
def _scan(queries: np.ndarray, blocks: np.ndarray, starts: np.ndarray, squares: np.ndarray, places: np.ndarray) -> None:
    found, last = np.empty(BLOCK, np.float32), squares.shape[1] - 1
    for q in range(len(queries)):
        worst = squares[q, last]
        for way in (1, -1):
            block, near_edge = (starts[q], 0) if way > 0 else (starts[q] - 1, BLOCK - 1)
            while 0 <= block < len(blocks):
                gap = (blocks[block, 0, near_edge] - queries[q, 0]) * way
                if gap > 0 and gap * gap >= worst:
                    break
                closer = 0
                for i in range(BLOCK):
                    square = np.float32(0)
                    for d in range(DIMENSIONS):
                        square += (blocks[block, d, i] - queries[q, d]) ** 2
                    found[i] = square
                    closer += square < worst
                for i in range(BLOCK if closer else 0):
                    if found[i] < worst:
                        rank = last
                        while rank > 0 and squares[q, rank - 1] > found[i]:
                            squares[q, rank], places[q, rank] = squares[q, rank - 1], places[q, rank - 1]
                            rank -= 1
                        squares[q, rank], places[q, rank] = found[i], block * BLOCK + i
                        worst = squares[q, last]
                block += way
