"""Labelled images and tables from the files that people have, as plain NumPy arrays.

Images are uint8 in 0..255, or float32 already in [0, 1]; `scaled` makes either ready for a model.
"""

from autograd_mini.ops.neural.losses import one_hot

from .arrays import batches, scaled
from .csv_images import read_csv
from .dataset import Dataset, Split
from .downloads import CLASS_NAMES, download
from .files import DataError
from .idx import read_idx
from .loading import load_dataset, load_images, load_sample
from .pictures import frame_fill
from .tables import load_table

__all__ = [
    "CLASS_NAMES",
    "DataError",
    "Dataset",
    "Split",
    "batches",
    "download",
    "frame_fill",
    "load_dataset",
    "load_images",
    "load_sample",
    "load_table",
    "one_hot",
    "read_csv",
    "read_idx",
    "scaled",
]
