"""Many trips' arrays held end to end, so that one kernel call serves a whole folder."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Ragged:
    """Item i is `values[offsets[i]:offsets[i + 1]]`."""

    values: np.ndarray
    offsets: np.ndarray

    @classmethod
    def from_lengths(cls, values: np.ndarray, lengths: Sequence[int] | np.ndarray) -> "Ragged":
        return cls(values, np.r_[0, np.cumsum(lengths)].astype(np.int64))

    @classmethod
    def of(cls, items: Sequence[np.ndarray]) -> "Ragged":
        return cls.from_lengths(np.concatenate(items), [len(item) for item in items])

    @classmethod
    def join(cls, parts: Sequence["Ragged"]) -> "Ragged":
        return cls.from_lengths(np.concatenate([p.values for p in parts]), np.concatenate([p.lengths for p in parts]))

    @property
    def lengths(self) -> np.ndarray:
        return np.diff(self.offsets)

    @property
    def item_of_value(self) -> np.ndarray:
        return np.repeat(np.arange(len(self)), self.lengths)

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def __getitem__(self, item: int | np.integer) -> np.ndarray:
        return self.values[self.offsets[item] : self.offsets[item + 1]]

    def take(self, items: np.ndarray) -> "Ragged":
        starts, ends = self.offsets[items].tolist(), self.offsets[items + 1].tolist()
        parts = [self.values[start:end] for start, end in zip(starts, ends, strict=True) if start < end]
        return Ragged.from_lengths(np.concatenate([self.values[:0], *parts]), self.lengths[items])
