"""NumPy archives, such as Keras's mnist.npz. Nothing is ever unpickled."""

import numpy as np

from autograd_mini.disk import PathLike

from .arrays import Array, Contents, as_images, as_labels
from .files import DataError, check_size, fault, opened

_KEYS = {
    "train": [("x_train", "y_train"), ("train_images", "train_labels")],
    "test": [("x_test", "y_test"), ("test_images", "test_labels")],
    "all": [("images", "labels"), ("x", "y"), ("arr_0", "arr_1")],
}


def read_npz(path: PathLike) -> dict[str, Contents]:
    """The parts that the archive holds, of "train", "test" and "all"."""
    arrays = _arrays(path)
    parts = {}
    for part, pairs in _KEYS.items():
        for images_key, labels_key in pairs:
            if images_key in arrays:
                images = as_images(arrays[images_key], f"{path}, {images_key}")
                labels = arrays.get(labels_key)
                if labels is not None:
                    labels = as_labels(labels, len(images), f"{path}, {labels_key}")
                parts[part] = Contents(images, labels)
    if not parts:
        raise fault(path, "has no array x_train, x_test or images; if it is a zip file, unpack it")
    return parts


def read_npz_labels(path: PathLike) -> Array:
    """The labels in an archive that holds nothing else."""
    if len(arrays := _arrays(path)) != 1:
        raise fault(path, "should hold one array of labels, named arr_0 or labels")
    return arrays.popitem()[1]


def _arrays(path: PathLike) -> dict[str, Array]:
    wanted = {key for pairs in _KEYS.values() for pair in pairs for key in pair}
    with opened(path) as stream:
        try:
            with np.load(stream, allow_pickle=False) as archive:
                for member in archive.zip.infolist():
                    check_size(path, member.file_size, f"{member.filename} claims")
                keys = [key for key in archive.files if key.lower() in wanted]
                return {key.lower(): np.asarray(archive[key]) for key in keys}
        except DataError:
            raise
        except Exception as error:  # zipfile and NumPy answer damage with a dozen kinds
            raise fault(path, f"is cut off, or not an archive of plain arrays ({error})") from None
