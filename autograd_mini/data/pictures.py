"""Preparing a person's own picture as MNIST's digits were: light on black, boxed and centred."""

import warnings
from collections.abc import Sequence

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from autograd_mini.disk import PathLike

from .arrays import Array, scaled
from .files import fault, opened

MNIST_FILL = 20 / 28
MAX_PIXELS = 120_000_000
USUAL_SIDE = 64  # larger pictures are shrunk to this for training, which a CPU does in minutes
_FORMATS = ["PNG", "JPEG", "BMP", "GIF", "TIFF", "WEBP", "PPM"]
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


def usual_shape(files: Sequence[PathLike], longer_side: int | None) -> tuple[int, ...]:
    """The shape that suits pictures like these: their median size, and colour if any has it."""
    if longer_side is not None and longer_side < 1:
        raise ValueError(f"--image-size takes a whole number from 1 up, not {longer_side}")
    sizes, is_colour = [], False
    for file in files:
        planes = _read_planes(file, "RGBA", longer_side or USUAL_SIDE)
        sizes.append(planes.shape[1:])
        is_colour |= bool((np.ptp(planes[:3], axis=0) * planes[3]).max() > 0.05)
    size: Array = np.median(sizes, axis=0)
    return (*_proportional(size, longer_side or min(size.max(), USUAL_SIDE)), *[3] * is_colour)


def read_picture(path: PathLike, shape: tuple[int, ...], fill: float | None) -> Array:
    """A picture's file as one uint8 image of `shape`."""
    if len(shape) == 3 and 3 in (shape[0], shape[2]):
        last = shape[2] == 3
        *colours, alpha = _read_planes(path, "RGBA", max(shape))
        planes = [_resize(c * alpha + 1 - alpha, shape[:2] if last else shape[1:]) for c in colours]
        return _as_bytes(np.stack(planes, -1 if last else 0))
    if len(shape) != 2:
        raise fault(path, f"a picture cannot be fitted to a model whose images have shape {shape}")
    if fill is not None and not 0 < fill <= 1:
        raise ValueError(f"fill must be above 0 and at most 1, got {fill}")
    if fill is None:
        image = _resize(_read_grey(path, max(shape)), shape)
    else:
        handwriting = fill < _SOLID_FILL
        ink = _ink(_without_slivers(_read_grey(path), handwriting), handwriting)
        if ink.max() < 0.04:
            raise fault(path, "is blank: nothing stands out from the background")
        if ink.shape == shape and _is_prepared(ink, fill):
            image = ink
        elif handwriting:
            image = _frame(_thicken(_cut_out(ink / ink.max(), 0.35)), shape, fill, by_mass=True)
        else:
            image = _frame(_cut_out(ink / ink.max(), 0.08), shape, fill, by_mass=False)
    return _as_bytes(image)


def _as_bytes(image: Array) -> Array:
    pixels: Array = np.rint(image.clip(0, 1) * 255).astype(np.uint8)
    return pixels


def _read_planes(path: PathLike, mode: str, side: int | None = None) -> Array:
    """The channels in [0, 1], upright and no larger than it takes to make an image of `side`."""
    from PIL import Image, ImageOps, UnidentifiedImageError

    limit = (_WORKING_SIDE if side is None else 4 * max(side, USUAL_SIDE),) * 2
    with opened(path) as stream, warnings.catch_warnings(action="ignore"):
        try:
            file = Image.open(stream, formats=_FORMATS)
            if file.width * file.height > MAX_PIXELS:
                raise ValueError(f"it is above the limit of {MAX_PIXELS:,} pixels")
            if file.mode == "F":
                raise ValueError("its pixels are floats, of no known scale; save it as PNG")
            file.draft(None, limit)
            picture = ImageOps.exif_transpose(file)
            if picture.mode.startswith("I"):  # 16 bits, which Pillow would clip and not scale
                picture = Image.fromarray((np.asarray(picture) >> 8).astype(np.uint8))
            picture = picture.convert("RGBA").convert(mode)
            picture.thumbnail(limit, Image.Resampling.BOX)
        except Exception as error:  # Pillow answers damage with many kinds
            unknown = f"it is damaged, or none of {', '.join(_FORMATS)}"
            cause = unknown if isinstance(error, UnidentifiedImageError) else error
            raise fault(path, f"cannot be read as a picture: {cause}") from None
    return np.moveaxis(scaled(np.asarray(picture)), -1, 0)


def _read_grey(path: PathLike, side: int | None = None) -> Array:
    """Brightness, with a backdrop behind whatever is transparent."""
    grey, alpha = _read_planes(path, "LA", side)
    if alpha.min() == 1:
        return np.asarray(grey)
    opaque = alpha >= alpha.max() / 2
    usual = float(np.median(grey[opaque]))
    # What is opaque is either the ink alone, or a sheet with the ink on it.
    is_sheet = opaque.mean() > 0.5 and np.ptp(grey[opaque]) > 0.2
    backdrop = usual if is_sheet else float(usual < 0.5)
    brightness: Array = grey * alpha + backdrop * (1 - alpha)
    return brightness


def _without_slivers(image: Array, handwriting: bool) -> Array:
    """Paint over thin lines along the edges, which a scan has from a box or the sheet's end."""
    image, contrast = image.copy(), np.ptp(image)
    for turns in range(4):
        view = np.rot90(image, turns)
        depth = max(len(view) // 16, 2)
        if min(view.shape) < 4 * depth:
            continue
        paper = np.median(view[depth + 1])
        strip = np.abs(view[: depth + 2, depth:-depth] - paper)
        lines = np.flatnonzero((strip > 0.08 * contrast).mean(axis=1) > 0.3)
        if len(lines) and (clear := lines[-1] + 2) < len(strip):
            # What joins the subject and looks like its strokes is the bar of a closely cropped 7.
            inside = np.abs(view[clear:] - paper) > 0.3 * contrast
            sides = np.r_[:depth, -depth:0]
            inside[:, sides] &= inside[:, sides].mean(axis=0) < 0.8  # without their own lines
            is_faint = np.quantile(strip[:clear], 0.8, axis=1).max() < 0.7 * contrast
            is_thin = inside.any() and 2 * len(lines) <= _stroke_width(inside * 1.0)
            if inside.any() and (not inside[0].any() or (handwriting and (is_faint or is_thin))):
                view[:clear] = view[clear]
    return image


def _ink(image: Array, handwriting: bool) -> Array:
    """How far each pixel stands out from the background, be it darker or lighter."""
    border = np.concatenate([image[0], image[-1], image[:, 0], image[:, -1]])
    paper = np.median(border)
    from_extremes = np.minimum(image - image.min(), image.max() - image)
    is_drawing = (from_extremes < 0.02).mean() > 0.75  # in two flat shades
    has_clean_margin = np.ptp(border) < 0.02 and from_extremes[0, 0] < 0.05
    if handwriting and not (is_drawing or has_clean_margin):
        return _ink_in_photo(image)
    lighter, darker = (image - paper).clip(0), (paper - image).clip(0)
    ink: Array = lighter if lighter.max() >= darker.max() else darker
    return ink


def _ink_in_photo(image: Array) -> Array:
    """Ink is what is narrow; shadows, uneven light and the desk around the sheet are wide."""
    if max(image.shape) > 200:  # average the grain away
        image = _resize(image, _proportional(image.shape, max(image.shape) // 2))
    dark, light = _narrow_and_dark(image), _narrow_and_dark(-image)
    # The paper inside a loop is narrow too, but it is no lighter than most of its surroundings.
    cells = np.pad(_resize(image, _proportional(image.shape, _GRID)), _GRID // 6, "edge")
    around = np.median(sliding_window_view(cells, (_GRID // 3 + 1,) * 2), axis=(2, 3))
    excess = image - _resize(around, image.shape)
    middle = np.outer(*(np.hanning(side + 2)[1:-1] for side in image.shape))
    dark_weight = ((-excess).clip(0, dark) ** 3 * middle).sum()
    light_weight = (excess.clip(0, light) ** 3 * middle).sum()
    if light_weight > 2 * dark_weight:  # in doubt it is dark ink, the usual case
        return light
    share_of_light: Array = dark / (image + dark).clip(0.4)  # as strong in the shade as in the sun
    return share_of_light


def _narrow_and_dark(image: Array) -> Array:
    """The depth of whatever is darker than its surroundings and under a third as wide as all."""
    radius = max(max(image.shape) // 6, 1)
    closed = -_spread(-_spread(np.pad(image, radius, "edge"), radius), radius)
    depth = closed[radius:-radius, radius:-radius] - image
    above_grain: Array = (depth - np.quantile(depth, 0.25)).clip(0)
    return above_grain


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
        ink = _resize(ink, _proportional(ink.shape, 100))
    width = _stroke_width(ink)
    missing = (_STROKE * max(ink.shape) - width) / (1 - _STROKE)  # the box grows with it
    radius = round(missing / 2 / 1.2)  # a square pen draws wider than its side on the slant
    return _spread(np.pad(ink, radius), radius) if radius > 0 else ink


def _stroke_width(ink: Array) -> float:
    outline = np.hypot(*np.gradient(np.pad(ink, 1))).sum()
    return float(2 * ink.sum() / outline)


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


def _proportional(shape: Sequence[float] | Array, longer_side: float) -> tuple[int, ...]:
    return tuple(max(round(side * longer_side / max(shape)), 1) for side in shape)


def _resize(image: Array, shape: tuple[int, ...]) -> Array:
    from PIL import Image

    picture = Image.fromarray(image.astype(np.float32))
    return np.asarray(picture.resize((shape[1], shape[0]), Image.Resampling.HAMMING))


def _spread(image: Array, radius: int) -> Array:
    """The highest value within `radius` of each pixel. The reach doubles with each step."""
    image = np.pad(image, radius, "edge")
    for _ in range(2):
        covered = 1
        while step := min(covered, 2 * radius + 1 - covered):
            image = np.maximum(image[:-step], image[step:])
            covered += step
        image = image.T
    return image
