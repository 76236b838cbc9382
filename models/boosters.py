"""LightGBM as every user of it here needs it: repeatable, on one thread, and stored as text."""

from functools import lru_cache
from typing import TYPE_CHECKING, Any

import numpy as np

if TYPE_CHECKING:
    import lightgbm  # takes a second, which most workers need not spend

REPEATABLE: dict[str, Any] = {"deterministic": True, "force_col_wise": True, "num_threads": 1, "verbosity": -1}


def trained(params: dict[str, Any], x: np.ndarray, **targets: Any) -> "lightgbm.Booster":
    import lightgbm

    return lightgbm.train(REPEATABLE | params, lightgbm.Dataset(x, **targets))


def packed(booster: "lightgbm.Booster") -> np.ndarray:
    return np.frombuffer(booster.model_to_string().encode(), np.uint8)


def unpacked(text: np.ndarray) -> "lightgbm.Booster":
    return _parsed(text.tobytes())


@lru_cache(maxsize=16)  # a fleet's fusion has 15, which every driver needs
def _parsed(text: bytes) -> "lightgbm.Booster":
    import lightgbm

    return lightgbm.Booster(model_str=text.decode())


def raw_scores(booster: "lightgbm.Booster", x: np.ndarray) -> np.ndarray:
    return np.asarray(booster.predict(x, raw_score=True, num_threads=1))
