"""Preparing a person's own picture as MNIST's digits were: light on black, boxed and centred."""

import warnings

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from .arrays import Array, scaled
from .files import FilePath, fault, opened

MNIST_FILL = 20 / 28
MAX_PIXELS = 120_000_000
_WORKING_SIDE = 1024  # larger pictures are shrunk to this; a thin pen still shows
_GRID = 48  # paper and specks are judged on a grid of this many cells a side
_STROKE = 0.125  # MNIST's usual stroke width, as a share of the digit's box
_SOLID_FILL = 0.9  # subjects that fill more of the frame are objects, not handwriting


def frame_fill(images: Array) -> float | None:
    """The share of the frame that these images' subjects span: the `fill` for `load_images`.

    None if they are not grey subjects on black, so that pictures should only be resized.
    """
    sample = scaled(images[:: max(len(images) // 500, 1)])
    if sample.ndim != 3 or np.median(sample[:, [0, 0, -1, -1], [0, -1, 0, -1]]) > 0.02:
        return None
    spans = [(sample > 0).any(axis=axis).mean(axis=1) for axis in (1, 2)]
    return float(np.median(np.maximum(*spans))) or None


def read_picture(path: FilePath, shape: tuple[int, ...], fill: float | None) -> Array:
    """A PNG or JPEG file as one uint8 image of `shape`."""
    if len(shape) != 2:
        raise fault(path, f"a picture cannot be fitted to a model whose images have shape {shape}")
    if fill is not None and not 0 < fill <= 1:
        raise ValueError(f"fill must be above 0 and at most 1, got {fill}")
    image = _read_grey(path)
    if fill is None:
        image = _resize(image, shape)
    else:
        handwriting = fill < _SOLID_FILL
        ink = _ink(image, handwriting)
        if ink.max() < 0.04:
            raise fault(path, "is blank: nothing stands out from the background")
        if image.shape == shape and _is_prepared(ink, fill):
            image = ink
        elif handwriting:
            image = _frame(_thicken(_cut_out(ink / ink.max(), 0.35)), shape, fill, by_mass=True)
        else:
            image = _frame(_cut_out(ink / ink.max(), 0.08), shape, fill, by_mass=False)
    pixels: Array = np.rint(image.clip(0, 1) * 255).astype(np.uint8)
    return pixels


def _read_grey(path: FilePath) -> Array:
    """Brightness in [0, 1], upright, opaque and no larger than the working size."""
    from PIL import Image, ImageOps

    with opened(path) as stream, warnings.catch_warnings(action="ignore"):
        try:
            file = Image.open(stream, formats=["PNG", "JPEG"])
            if file.width * file.height > MAX_PIXELS:
                raise ValueError(f"it is above the limit of {MAX_PIXELS:,} pixels")
            file.draft(None, (_WORKING_SIDE, _WORKING_SIDE))
            picture = ImageOps.exif_transpose(file)
            if picture.mode.startswith("I"):  # 16 bits, which Pillow would clip and not scale
                picture = Image.fromarray((np.asarray(picture) >> 8).astype(np.uint8))
            picture = picture.convert("RGBA").convert("LA")
            picture.thumbnail((_WORKING_SIDE, _WORKING_SIDE), Image.Resampling.BOX)
        except Exception as error:  # Pillow answers damage with many kinds
            cause = "damaged" if isinstance(error, Image.UnidentifiedImageError) else error
            raise fault(path, f"cannot be read as a picture: {cause}") from None
    grey, alpha = np.moveaxis(scaled(np.asarray(picture)), -1, 0)
    opaque = alpha >= alpha.max() / 2
    usual = float(np.median(grey[opaque]))
    # What is opaque is either the ink alone, or a sheet with the ink on it.
    is_sheet = opaque.mean() > 0.5 and np.ptp(grey[opaque]) > 0.2
    backdrop = usual if is_sheet else float(usual < 0.5)
    brightness: Array = grey * alpha + backdrop * (1 - alpha)
    return brightness


def _ink(image: Array, handwriting: bool) -> Array:
    """How far each pixel stands out from the background, be it darker or lighter."""
    border = np.concatenate([image[0], image[-1], image[:, 0], image[:, -1]])
    paper = float(np.median(border))
    is_even = (np.abs(border - paper) < 0.02).mean() > 0.95
    is_drawing = (np.abs(image - 0.5) > 0.48).mean() > 0.75 and np.ptp(image) > 0.96
    if is_even or is_drawing or not handwriting:
        return _contrast(image - paper)

    # A photo. Ink is what is narrow: closing the strokes over leaves the paper and its shadows.
    cells = _resize(image, _proportional(image, _GRID))
    around = _resize(np.median(_windows(cells, _GRID // 6), axis=(2, 3)), image.shape)
    if ((image - around) ** 3).sum() > 0:  # light on dark
        image, cells = 1 - image, 1 - cells
    closed = -_spread(-_spread(cells, _GRID // 6), _GRID // 6)
    # One cell more, so that the blurred edge of a shadow is on the shadow's side.
    ink: Array = (_resize(-_spread(-closed, 1), image.shape) - image).clip(0)
    return ink


def _contrast(difference: Array) -> Array:
    lighter, darker = difference.clip(0), (-difference).clip(0)
    stronger: Array = lighter if lighter.max() >= darker.max() else darker
    return stronger


def _is_prepared(ink: Array, fill: float) -> bool:
    """Whether a picture of the model's own size has its subject boxed and centred already."""
    span = max((ink > 0).any(axis=axis).mean() for axis in (0, 1))
    off_centre = np.abs(_centre_of_mass(ink) - np.array(ink.shape) / 2).max()
    return bool(abs(span - fill) < 0.08 and (off_centre <= 1 or fill >= _SOLID_FILL))


def _cut_out(ink: Array, threshold: float) -> Array:
    """The box around the subject, without the paper's grain and without specks away from it."""
    rows, columns = np.nonzero(ink > threshold)
    step = -(-max(ink.shape) // _GRID)
    cell_of = rows // step, columns // step
    inked = np.zeros((_GRID, _GRID), bool)
    inked[cell_of] = True
    # Number the cells, then let the highest number flow through each group of near cells.
    groups = np.arange(1, inked.size + 1).reshape(inked.shape) * inked
    while not np.array_equal(groups, grown := _spread(groups, 2) * inked):
        groups = grown
    sizes = np.bincount(groups[cell_of])
    keep = sizes[groups[cell_of]] >= 0.15 * sizes.max()
    rows, columns = rows[keep], columns[keep]
    box = ink[rows.min() : rows.max() + 1, columns.min() : columns.max() + 1]
    return np.where(box > threshold, box, 0)


def _thicken(ink: Array) -> Array:
    """Strokes at full strength, and no thinner than MNIST's."""
    ink = (ink / np.median(ink[ink > 0])).clip(0, 1)
    if max(ink.shape) < 100:  # room to grow by less than one of the old pixels
        ink = _resize(ink, _proportional(ink, 100))
    padded = np.pad(ink, 1)
    outline = np.hypot(*np.gradient(padded)).sum()
    width = 2 * ink.sum() / outline
    radius = round((_STROKE * max(ink.shape) - width) / (1 - _STROKE) / 2 / 1.2)
    # A square pen is 1.2 times as wide as its side, averaged over the directions.
    return _spread(np.pad(ink, radius), radius) if radius > 0 else ink


def _frame(ink: Array, shape: tuple[int, ...], fill: float, by_mass: bool) -> Array:
    """Scale the subject into its box, and put its centre in the middle of a black frame."""
    frame, size = np.array(shape), np.array(ink.shape)
    size = np.rint(size * (fill * frame / size).min()).clip(1).astype(int)
    ink = _resize(ink, tuple(size))
    centre = _centre_of_mass(ink) if by_mass else size / 2
    before = np.rint(frame / 2 - centre).astype(int).clip(0, frame - size)
    framed: Array = np.pad(ink / ink.max(), np.column_stack([before, frame - size - before]))
    return framed


def _centre_of_mass(ink: Array) -> Array:
    centre: Array = (np.indices(ink.shape) * ink).sum(axis=(1, 2)) / ink.sum()
    return centre


def _proportional(image: Array, longer_side: int) -> tuple[int, ...]:
    return tuple(max(round(side * longer_side / max(image.shape)), 1) for side in image.shape)


def _resize(image: Array, shape: tuple[int, ...]) -> Array:
    from PIL import Image

    picture = Image.fromarray(image.astype(np.float32))
    return np.asarray(picture.resize((shape[1], shape[0]), Image.Resampling.HAMMING))


def _windows(image: Array, radius: int) -> Array:
    return sliding_window_view(np.pad(image, radius, "edge"), (2 * radius + 1,) * 2)


def _spread(image: Array, radius: int) -> Array:
    """The highest value within `radius` of each pixel, down and then across."""
    image = np.pad(image, radius, "edge")
    for axis in (0, 1):
        image = sliding_window_view(image, 2 * radius + 1, axis=axis).max(axis=-1)
    return image
