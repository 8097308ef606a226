import numpy as np
import pytest
from PIL import ExifTags, Image, ImageDraw

from autograd_mini.data import frame_fill, load_images, load_sample, pictures
from tests.data.making import assert_same, refusal

SEVEN = np.array([(0, 0), (0.65, 0), (0.2, 1)])


def ink(size=(320, 240), height=120, pen=14, corner=(40, 70)):
    """A seven as ink from 0 to 1, away from the middle."""
    canvas = Image.new("L", size)
    points = (SEVEN * height + corner).ravel().tolist()
    ImageDraw.Draw(canvas).line(points, 255, pen, joint="curve")
    return np.asarray(canvas) / 255


def picture(*channels):
    return Image.fromarray((np.dstack(channels).squeeze().clip(0, 1) * 255).astype(np.uint8))


def photo(strokes, light=lambda x, y: 0.45 + 0.3 * x + 0.1 * y, strength=0.7):
    y, x = np.ogrid[0 : 1 : strokes.shape[0] * 1j, 0 : 1 : strokes.shape[1] * 1j]
    grain = np.random.default_rng(0).normal(0, 0.015, strokes.shape)
    return light(x, y) * (1 - strength * strokes) + grain


def with_speck():
    strokes = ink(pen=5)
    strokes[200:203, 290:293] = 1
    return picture(1 - strokes)


def turned():
    image = picture(1 - ink()).transpose(Image.Transpose.ROTATE_90)
    image.getexif()[ExifTags.Base.Orientation] = 6
    return image


@pytest.fixture
def prepare(tmp_path):
    def save_and_load(image, name="picture.png", shape=(28, 28), **options):
        image.save(tmp_path / name, exif=image.getexif())
        images, labels = load_images(tmp_path / name, shape, **options)
        assert (images.shape, images.dtype, labels) == ((1, *shape), np.uint8, None)
        return images[0]

    return save_and_load


def span(image):
    return max(image.any(axis=0).sum(), image.any(axis=1).sum())


@pytest.mark.parametrize(("side", "box"), [(28, 20), (14, 10), (56, 40)])
def test_a_digit_is_boxed_and_centred_by_its_mass(prepare, side, box):
    image = prepare(picture(1 - ink()), shape=(side, side))
    centre = (np.indices(image.shape) * image).sum(axis=(1, 2)) / image.sum()
    assert (span(image), image.max(), image[0, 0]) == (box, 255, 0)
    assert np.abs(centre - side / 2).max() <= 1
    rows = image[image.any(axis=1)].sum(axis=1)
    assert rows[1] > 2 * rows[-2]  # the seven's bar is on top


PICTURES = {
    "light on dark.png": lambda: picture(ink()),
    "blue on cream.jpg": lambda: picture(1 - ink(), 0.95 - 0.8 * ink(), 0.8 - 0.1 * ink()),
    "palette.png": lambda: picture(1 - ink()).convert("P"),
    "one bit.png": lambda: picture(1 - ink()).convert("1"),
    "cmyk.jpg": lambda: picture(1 - ink()).convert("CMYK"),
    "16 bits.png": lambda: Image.fromarray((60_000 - 50_000 * ink()).astype(np.uint16)),
    "black on clear.png": lambda: picture(0 * ink(), ink()),
    "white on clear.png": lambda: picture(0 * ink() + 1, ink()),
    "sheet on clear.png": lambda: picture(1 - ink(), np.pad(np.ones((220, 300)), 10)),
    "turned.jpg": turned,
    "cropped tight.png": lambda: picture(1 - ink()[64:191, 40:124]),
    "speck.png": with_speck,
    "thin pen.jpg": lambda: picture(photo(ink((1600, 1200), 500, 3))),
    "shadow.jpg": lambda: picture(photo(ink(pen=4), lambda x, y: 0.8 - 0.4 * (x + y / 2 < 0.5))),
    "desk.jpg": lambda: picture(
        photo(ink(pen=4), lambda x, y: 0.8 - 0.6 * ((x > 0.9) | (y < 0.1)))
    ),
    "pencil.jpg": lambda: picture(photo(ink(pen=3), lambda x, y: 0.8 - (x - 0.5) ** 2, 0.3)),
    "chalk.jpg": lambda: picture(1 - photo(ink())),
}


@pytest.mark.parametrize("name", PICTURES)
def test_every_kind_of_picture_gives_the_same_digit(prepare, name):
    clean, image = prepare(picture(1 - ink())), prepare(PICTURES[name](), name)
    shifts = [np.roll(clean, np.subtract(shift, 1), (0, 1)) for shift in np.ndindex(3, 3)]
    assert max(np.corrcoef(image.ravel(), shifted.ravel())[0, 1] for shifted in shifts) > 0.9
    assert image.mean() == pytest.approx(clean.mean(), rel=0.25)


@pytest.mark.parametrize("edges", [[0], [1], [2], [3], [0, 1, 2, 3]])
@pytest.mark.parametrize(("rows", "grey"), [(slice(1), 0.8), (slice(3), 0.5), (slice(1, 3), 0.1)])
@pytest.mark.parametrize("fill", [20 / 28, 1])
def test_a_sliver_of_a_border_changes_nothing(prepare, edges, rows, grey, fill):
    scan = 1 - 0.9 * ink(size=(90, 140), height=90, pen=7, corner=(14, 24))
    expected = prepare(picture(scan), fill=fill)
    for edge in edges:
        np.rot90(scan, edge)[rows] = grey
    assert_same(prepare(picture(scan), fill=fill), expected)


def test_the_bar_of_a_closely_cropped_seven_is_no_sliver(prepare):
    strokes = ink(pen=4)
    rows, columns = np.nonzero(strokes)
    cropped = strokes[rows.min() : rows.max() + 1, columns.min() : columns.max() + 1]
    assert_same(prepare(picture(1 - cropped)), prepare(picture(1 - strokes)))


def test_a_prepared_image_stays_as_it_is(prepare):
    digit = prepare(picture(1 - ink()))
    assert_same(prepare(Image.fromarray(digit)), digit)
    assert_same(prepare(Image.fromarray(255 - digit)), digit)
    assert frame_fill(digit[None]) == 20 / 28


def test_items_that_fill_the_frame(prepare):
    items = load_sample().test.images
    assert frame_fill(items) == 1
    assert_same(prepare(Image.fromarray(items[1]), fill=1), items[1])
    on_white = np.pad(255 - items[1].repeat(5, 0).repeat(5, 1), 40, constant_values=255)
    image = prepare(Image.fromarray(on_white), fill=1)
    assert np.corrcoef(image.ravel(), items[1].ravel())[0, 1] > 0.9


def test_other_training_images_are_only_resized(prepare):
    on_white = 255 - load_sample().test.images
    assert frame_fill(on_white) is None
    assert_same(prepare(Image.fromarray(on_white[0]), fill=None), on_white[0])


def test_refusals(prepare, monkeypatch):
    assert "is blank" in refusal(prepare, picture(0 * ink() + 0.8))
    assert "cannot be fitted" in refusal(prepare, picture(ink()), shape=(30,))
    monkeypatch.setattr(pictures, "MAX_PIXELS", 1000)
    assert "above the limit of 1,000 pixels" in refusal(prepare, picture(ink()))


def test_a_closely_cropped_digit_on_tinted_paper_is_the_same_digit(tmp_path):
    strokes = ink(size=(110, 150), pen=24, corner=(14, 16))
    picture(1 - strokes).save(tmp_path / "pure.png")
    picture(0.86 - 0.74 * strokes).save(tmp_path / "tinted.png")
    pure, tinted = (
        load_images(tmp_path / name, (28, 28))[0] for name in ("pure.png", "tinted.png")
    )
    assert np.abs(pure.astype(int) - tinted).max() <= 2


@pytest.mark.parametrize("shape", [(6, 8, 3), (3, 6, 8)])
def test_a_colour_model_gets_the_colours(tmp_path, shape):
    Image.new("RGB", (40, 30), (200, 100, 0)).save(tmp_path / "orange.png")
    images, _ = load_images(tmp_path / "orange.png", shape)
    assert images.shape == (1, *shape)
    assert (np.moveaxis(images[0], shape.index(3), -1) == (200, 100, 0)).all()
