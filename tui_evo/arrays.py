"""The array types that all layers share."""

import numpy as np
from numpy.typing import NDArray

FloatArray = NDArray[np.float32]
ScoreArray = NDArray[np.float64]
IndexArray = NDArray[np.int64]
RandomKey = tuple[int, int]  # a seed and a generation, which identify a set of random streams
