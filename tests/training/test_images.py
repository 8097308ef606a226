"""Images on other scales and in folders of pictures, from training to prediction."""

import csv
import io
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from autograd_mini.data import Dataset, Split
from autograd_mini.training import RunError, open_run, train
from tests.data.making import csv_rows, csv_text, write, write_pictures
from tests.training.making import tiny_dataset, write_npz

pytestmark = pytest.mark.usefixtures("no_report")


def on_scale(white, dtype=np.uint8):
    """The same images in sixteen shades."""
    whole = tiny_dataset()
    splits = (
        Split((s.images // 16 * float(white) / 15).astype(dtype), s.labels)
        for s in (whole.train, whole.test)
    )
    return Dataset(*splits, whole.class_names)


@pytest.mark.parametrize(
    ("white", "dtype"), [(15, np.uint8), (15, float), (100, float), (1, float)]
)
@pytest.mark.parametrize("in_file", [True, False])
def test_any_scale_trains_as_0_to_255_does_and_is_remembered(model, white, dtype, in_file):
    full, small = on_scale(255), on_scale(white, dtype)
    expected = train(model, full, eager=True).predict(full.test.images)
    file = write_npz(Path("small.npz"), small)
    train(model, file if in_file else small, out="run", eager=True)
    for given in (file, small.test.images):
        np.testing.assert_allclose(open_run("run").predict(given), expected, atol=1e-5)


def test_new_images_take_the_runs_scale_and_not_their_own(model):
    full, small = (train(model, on_scale(white), eager=True) for white in (255, 15))
    assert "from 0 to 15" in small.record.data.notes[0]
    dark = on_scale(15).test.images[:1] // 3
    np.testing.assert_allclose(small.predict(dark), full.predict(dark * 17), atol=1e-5)
    Image.fromarray(dark[0] * 17).save("dark.png")
    np.testing.assert_allclose(small.predict("dark.png"), full.predict("dark.png"), atol=1e-5)
    for run, other in ((small, 255), (full, 15)):
        with pytest.raises(RunError, match=f"reach {other} of 255.*same scale"):
            run.predict(on_scale(other).test.images)


def test_folders_of_pictures_train_evaluate_and_predict(command, refused, model):
    colours = {"=sky": (40, 90, 220), "grass": (30, 200, 60)}
    write_pictures(Path("photos"), colours, 10)
    said = command("train", model, "--data", "photos", "--image-size", 8, "--eager", "--out", "run")
    assert "18 training and 2 test images of 6 x 8 x 3" in said
    assert "Accuracy 100.00%" in command("evaluate", "run")
    assert "Resuming" in command("train", model, "--out", "run", "--resume", "--epochs", 4)

    write_pictures(Path("new"), {"grass": colours["grass"]}, 3, (300, 500))
    assert "Accuracy 100.00%" in command("evaluate", "run", "--data", "new")
    Image.new("RGB", (5, 5), colours["=sky"]).save("new/loose.jpg")
    for _ in range(2):  # the second time, the folder holds a CSV file too
        command("predict", "run", "new", "-o", "new/answers.csv")
        rows = csv.DictReader(io.StringIO(Path("new/answers.csv").read_text()))
        answers = {Path(row["file"]).stem: row["name"] for row in rows}
        assert answers == {"0": "grass", "1": "grass", "2": "grass", "loose": "'=sky"}
    assert "also an input" in refused("predict", "run", "new", "-o", "new/loose.jpg")
    Path("new/answers.csv").unlink()
    Path("new/grass").rename("new/sea")
    assert "label 'sea' is not among" in refused("evaluate", "run", "--data", "new")


def test_labels_keep_their_meaning_under_other_class_names(model):
    write_pictures(Path("shades"), {"1": (0, 0, 0), "2": (255, 255, 255)}, 5, (6, 6))
    run = train(model, "shades", class_names=["dark", "light"], epochs=9, eager=True)
    white = np.full((2, 6, 6), 255)
    files = [write(Path(f"{n}.csv"), csv_text(csv_rows(white, [n] * 2))) for n in ("2", "light")]
    assert [run.evaluate(data).accuracy for data in ("shades", *files)] == [1, 1, 1]
