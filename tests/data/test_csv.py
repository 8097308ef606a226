import gzip

import numpy as np
import pytest

from autograd_mini.data import csv_numbers, files, read_csv
from tests.data.making import assert_same, csv_rows, csv_text, images_and_labels, refusal, write

IMAGES, LABELS = images_and_labels(40)
HEADER, *BODY = ROWS = csv_rows(IMAGES, LABELS)
LABEL_LAST = [[*row[1:], row[0]] for row in ROWS]
PLAIN = csv_text(ROWS)


def respelled(spell):
    return [HEADER, *([row[0], *(spell(int(cell)) for cell in row[1:])] for row in BODY)]


def indexed(name):
    return [[name, *HEADER], *([str(250 + i), *row] for i, row in enumerate(BODY))]


def changed(line, column, cell):
    rows = [list(row) for row in ROWS]
    rows[line - 1][column - 1] = cell
    return csv_text(rows)


def named(names):
    return [HEADER, *([names[i % len(names)], *row[1:]] for i, row in enumerate(BODY))]


@pytest.fixture
def file(tmp_path, monkeypatch):
    monkeypatch.setattr(csv_numbers, "_BLOCK_CHARACTERS", 1000)  # several blocks in a small file
    return lambda content: write(tmp_path / "data.csv", content)


FORMS = {
    "kaggle": PLAIN,
    "gzip": gzip.compress(PLAIN.encode(), mtime=0),
    "no header": csv_text(BODY),
    "no header, label last, CRLF": csv_text(LABEL_LAST[1:], end="\r\n"),
    "no header, index": csv_text([[str(i), *row] for i, row in enumerate(BODY)]),
    "numbered header": csv_text([map(str, range(37)), *BODY]),
    "numbered header, and labels joined": csv_text([[*map(str, range(36)), "0"], *LABEL_LAST[1:]]),
    "labels joined before it": csv_text([["0", *map(str, range(36))], *BODY]),
    "UTF-16": PLAIN.encode("utf-16"),
    "Windows-1252": ("Größe 6 × 6\n" + PLAIN).encode("cp1252"),
    "numbered pixels": csv_text([[*map(str, range(36)), "target"], *LABEL_LAST[1:]]),
    "openml": csv_text([[f'"{c}"' for c in row] for row in LABEL_LAST]).replace("label", "class"),
    "pandas index": csv_text(indexed("")),
    "pandas index twice": csv_text(indexed("Unnamed: 0")),
    "another column": csv_text([[*HEADER, "file"], *([*row, '"a, b.png"'] for row in BODY)]),
    "columns reversed": csv_text([row[::-1] for row in ROWS]),
    "semicolons": csv_text(ROWS, ";"),
    "tabs": csv_text(ROWS, "\t"),
    "spaces": "Digits, exported\n" + csv_text(ROWS, "  "),
    "padded": csv_text(ROWS, " , "),
    "separator at the end": csv_text(ROWS, end=",\n"),
    "BOM": "\ufeff" + csv_text(BODY),
    "CR": csv_text(ROWS, end="\r"),
    "no last line end": PLAIN.rstrip(),
    "upper case": PLAIN.upper(),
    "empty rows": "\n" + csv_text(ROWS, end="\n \n,,,\n"),
    "title": "My digits, 2024\n\n" + PLAIN,
    "title from a spreadsheet": "sep=;\nDigits" + ";" * 36 + "\n" + csv_text(ROWS, ";"),
    "decimals": csv_text([[f"{cell}.0" for cell in row] for row in BODY]),
    "one late decimal": changed(40, 2, "0.0"),
    "scaled": csv_text(respelled(lambda k: f"{k / 255:.18e}")),
    "scaled and rounded": csv_text(respelled(lambda k: f"{k / 255:.3f}")),
    "decimal commas": csv_text(respelled(lambda k: f"{k / 255:.4f}".replace(".", ",")), ";"),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_clean_arrays(file, form):
    images, labels = read_csv(file(FORMS[form]))
    assert_same(images, IMAGES)
    assert_same(labels, LABELS)


@pytest.mark.parametrize("rows", [ROWS, BODY], ids=["header", "no header"])
def test_a_file_without_labels(file, rows):
    images, labels = read_csv(file(csv_text([row[1:] for row in rows])))
    assert_same(images, IMAGES)
    assert labels is None


def test_other_fractions_are_not_scaled_again(file):
    images, _ = read_csv(file(csv_text(respelled(lambda k: str(k / 256)))))
    assert_same(images, IMAGES / np.float32(256))


def test_black_and_white_as_zeros_and_ones(file):
    images, _ = read_csv(file(csv_text(respelled(lambda k: str(k // 128)))))
    assert_same(images, IMAGES // 128 * 255)


def test_images_that_are_not_square_stay_flat(file):
    images, labels = read_csv(file(csv_text([row[:31] for row in ROWS])))
    assert_same(images, IMAGES.reshape(40, 36)[:, :30])
    assert_same(labels, LABELS)


def test_labels_above_255(file):
    assert read_csv(file(changed(41, 1, "300")))[1][-1] == 300


@pytest.mark.parametrize("rows", [slice(None), slice(1, None)], ids=["header", "no header"])
def test_class_names_are_numbered_in_sorted_order(file, rows):
    names = ["dog", '"cat, wild"', " dog", "caf\u00e9", "cafe\u0301", "A", "a"]
    images, labels = read_csv(file(csv_text(named(names)[rows])))
    assert_same(images, IMAGES)
    assert labels[:7].tolist() == [4, 3, 4, 2, 2, 0, 1]


@pytest.mark.parametrize(
    ("rows", "option", "column"),
    [
        ([["0", *row[1:]] for row in BODY], "last", -1),
        ([[*row[:-1], row[0]] for row in LABEL_LAST[1:]], "first", 0),
        ([[*row[:-1], "3"] for row in BODY], 37, -1),
        ([row[:31] for row in BODY], "1", 0),
        ([["Kind", *HEADER[1:]], *BODY], "kind", 0),
        ([["0", "0", *row[2:-2], "4", "5"] for row in BODY], "first", 0),
    ],
    ids=["all zero", "no end", "both ends", "not square", "unknown name", "dim corner"],
)
def test_doubt_stops_and_the_option_settles_it(file, rows, option, column):
    path = file(csv_text(rows))
    assert "--label-column" in refusal(read_csv, path)
    images, labels = read_csv(path, label_column=option)
    assert labels.tolist() == [int(row[column]) for row in rows[-40:]]
    assert images[0].size == len(rows[0]) - 1


def test_an_option_that_names_no_column(file):
    assert "has no column 'kind'" in refusal(read_csv, file(PLAIN), label_column="kind")


FAULTS = {
    "line 41: has 33 values, but the header has 37; is the file cut off?": PLAIN[:-9],
    "line 36: has 38 values": changed(36, 5, "1,2"),
    "line 1: has 5 values, but other rows have 37": csv_text([BODY[0][:5], *BODY[1:]]),
    "line 1, column 3: 'x' is not a number": csv_text([["1", "0", "x", *BODY[0][3:]], *BODY]),
    "line 38, column 4: 'oops' is not a number": changed(38, 4, "oops"),
    "line 2, column 1: 'seven' is not a number": changed(2, 1, "seven"),
    "line 42, column 1: 'label' is not a number": PLAIN + PLAIN,
    "line 3, column 9: the value is missing": changed(3, 9, ""),
    "line 39: a quotation mark is not closed": changed(39, 9, '"1'),
    "line 37: pixel value 256 is not in 0 to 255": changed(37, 9, "256"),
    "line 5: pixel value -1 is not": changed(5, 9, "-1"),
    "line 5: pixel value nan is not": changed(5, 9, "nan"),
    "line 42: the pixels are scaled to [0, 1], but line": PLAIN + "1" + ",0.5" * 36,
    "line 7: label -1 is not a whole number": "Title\n\n" + changed(5, 1, "-1"),
    "line 5: label 2.5 is not a whole number": changed(5, 1, "2.5"),
    "line 5: label 1e+09 is not a whole number": changed(5, 1, "1000000000"),
    "line 37: label '3' is not a class name": csv_text(named(["cat"] * 35 + ["3"])),
    "line 3: label 'cat' is nearly 'Cat'": csv_text(named(["Cat", "cat"])),
    "line 2: label '?' names no class": csv_text(named(["?"])),
    "has no rows of numbers": csv_text([HEADER]),
    "is not IDX, npz, a picture or text": b"\x81" + PLAIN.encode(),
    "line 1: holds a NUL byte": PLAIN.encode("utf-16-le"),
}


@pytest.mark.parametrize("message", FAULTS)
def test_a_fault_gets_its_file_place_and_cause(file, message):
    path = file(FAULTS[message])
    assert refusal(read_csv, path).startswith(f"{path}: {message}")


def test_limits(file, monkeypatch):
    monkeypatch.setattr(files, "MAX_BYTES", 500)
    assert "above the limit" in refusal(read_csv, file(PLAIN))
    monkeypatch.setattr("autograd_mini.data.csv_text.MAX_LINE", 100)
    assert "line 1: is above the limit of 100 characters" in refusal(read_csv, file(PLAIN))
