"""LightGBM as every user of it here needs it: repeatable, on one thread, and stored as text."""

from typing import Any

import lightgbm
import numpy as np

REPEATABLE: dict[str, Any] = {"deterministic": True, "force_col_wise": True, "num_threads": 1, "verbosity": -1}


def packed(booster: lightgbm.Booster) -> np.ndarray:
    return np.frombuffer(booster.model_to_string().encode(), np.uint8)


def unpacked(text: np.ndarray) -> lightgbm.Booster:
    return lightgbm.Booster(model_str=text.tobytes().decode())


def raw_scores(booster: lightgbm.Booster, x: np.ndarray) -> np.ndarray:
    return np.asarray(booster.predict(x, raw_score=True, num_threads=1))
