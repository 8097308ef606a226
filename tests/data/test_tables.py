import csv
import io
import math
import unicodedata

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from autograd_mini.data import DataError, load_dataset, load_table, read_csv
from autograd_mini.data.columns import encoded
from autograd_mini.data.numerals import number
from autograd_mini.data.tables import read_rows
from tests.data.making import assert_same, refusal, write

RNG = np.random.default_rng(0)
INCOME, BALANCE = RNG.normal(4e4, 9e3, 40).round(2), RNG.normal(0, 900, 40).round(1)
VISITS, CITIES, PLANS = RNG.integers(200, 4000, 40), ["New York", "Zürich"], ["basic", "café"]
HEADER = ["income", "balance", "visits", "city", "plan"]
BODY = [
    [str(INCOME[n]), str(BALANCE[n]), str(VISITS[n]), CITIES[n % 3 % 2], PLANS[n % 2]]
    for n in range(40)
]
ROWS = [HEADER, *BODY]


def text(rows, separator=",", **options):
    csv.writer(file := io.StringIO(), delimiter=separator, **options).writerows(rows)
    return file.getvalue()


def respelled(spell, columns=(0, 1, 2)):
    return [HEADER, *([spell(v) if c in columns else v for c, v in enumerate(r)] for r in BODY)]


def changed(line, column, cell):
    rows = [list(row) for row in ROWS]
    rows[line - 1][HEADER.index(column)] = cell
    return text(rows)


def with_column(name, cell):
    return [[name, *HEADER], *([cell(n), *row] for n, row in enumerate(BODY))]


def european(cell):
    return f"{float(cell):,}".removesuffix(".0").translate(str.maketrans(",.", ".,"))


@pytest.fixture
def file(tmp_path):
    return lambda content, name="table.csv": write(tmp_path / name, content)


def all_rows(dataset):
    rows = np.concatenate(
        [np.column_stack([s.images, s.labels]) for s in (dataset.train, dataset.test)]
    )
    return rows[np.argsort(rows[:, 0])]


EXPECTED = np.column_stack([INCOME, BALANCE, VISITS, np.arange(40) % 3 % 2, np.arange(40) % 2])
FORMS = {
    "plain": text(ROWS),
    "no header": text(BODY),
    "numbered header": text([[0, 1, 2, 3, 0], *BODY]),
    "UTF-8 with a BOM": text(ROWS).encode("utf-8-sig"),
    "Excel's Unicode text": text(ROWS, "\t").encode("utf-16"),
    "Windows-1252": text(ROWS).encode("cp1252"),
    "accents apart": unicodedata.normalize("NFD", text(ROWS)),
    "CR": text(ROWS, lineterminator="\r"),
    "all quoted": text(ROWS, quoting=csv.QUOTE_ALL),
    "padded": text(ROWS, quoting=csv.QUOTE_ALL).replace(",", " , "),
    "aligned by spaces": text(ROWS, " ").replace('" ', '"   '),
    "separator at the end": text(ROWS, lineterminator="\n").replace("\n", ",\n"),
    "a margin and empty rows": text([["", *row] for row in ROWS]).replace("\r\n", "\n,,\n\n"),
    "titles": "sep=;\nCustomers, by plan\nDetails;;Place;;\n" + text(ROWS, ";"),
    "a code fence": f"```csv\n{text(ROWS)}```\n",
    "a total": text([*ROWS, ["Total", 1, 2, "", ""]]),
    "a row of units": text([HEADER, ["EUR", "EUR", "", "", ""], *BODY]),
    "a rule of dashes": text([HEADER, ["---"] * 5, *BODY]),
    "no header, and a word in another case": text([[*BODY[0][:3], "NEW YORK", "Basic"], *BODY[1:]]),
    "two files joined": text([*ROWS[:20], HEADER, *ROWS[20:]]),
    "decimal commas": text(respelled(european), ";"),
    "quoted decimal commas": text(respelled(european)),
    "thousands commas": text(respelled(lambda v: f"{float(v):,}".removesuffix(".0"))),
    "accountants": text(respelled(lambda v: f"(${v[1:]})" if v[0] == "-" else f"$ {v}")),
    "units": text(respelled(lambda v: f"{v} kg")),
    "a word in another case": changed(2, "plan", " Basic."),
    "a no-break space": changed(2, "city", "new\xa0york"),
    "a line break": changed(2, "city", "New\nYork"),
    "pandas' index": text(with_column("", lambda n: 90 - n)),
    "ids": text(with_column("CustomerID", lambda n: 7 * n + 100)),
    "row numbers": text(with_column("No", lambda n: n + 1)),
    "names": text(with_column("name", lambda n: f'Doe, "J" {n}')),
    "a constant": text(with_column("year", lambda n: 2024)),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_clean_table(file, form):
    dataset = load_table(path := file(FORMS[form]))
    assert_same(all_rows(dataset), EXPECTED[np.argsort(INCOME)])
    assert dataset.class_names == tuple(PLANS)
    assert [column.categories for column in dataset.schema.columns] == [None, None, None, CITIES]
    assert_same(read_rows(path, dataset.schema, True, None).images, EXPECTED[:, :4])


def test_inputs_are_standardized_by_the_training_rows_and_each_choice_is_noted(file):
    rows = with_column("id", lambda n: n)
    rows[1][2], rows[2][4], rows[3][5] = "#DIV/0!", "?", ""
    dataset = load_table(file(text(rows)))
    train = dataset.train.images
    assert np.bincount(dataset.test.labels).tolist() == [4, 4]
    for rows in (train, dataset.test.images):
        numbers = (rows[:, :3] - np.nanmean(train[:, :3], 0)) / np.nanstd(train[:, :3], 0)
        expected = np.column_stack([np.nan_to_num(numbers), rows[:, 3] == 0, rows[:, 3] == 1])
        np.testing.assert_allclose(encoded(dataset.schema.columns, rows), expected, atol=1e-6)
    for words in (
        "1 row with no label (line 4)",
        "classes are in the column 'plan'",
        "8 of the 39 rows are held out",
        "only number the rows: 'id'",
        "Standardized by the training rows: 'income', 'balance', 'visits'",
        "One-hot encoded: 'city' (2 values)",
        "1 in 'balance', 1 in 'city'",
    ):
        assert any(words in note for note in dataset.notes), words


def test_columns_are_found_by_name(file):
    schema = load_table(file(text(ROWS))).schema
    other = file(" CITY,note,Visits,balance,income\nzürich,x,3,,1.5\nRome,y,4,5,6\n")
    found = read_rows(other, schema, False, None)
    assert_same(found.images, np.array([[1.5, np.nan, 3, 1], [6, 5, 4, np.nan]]))
    assert "1 in 'balance', 1 in 'city'" in found.notes[0]
    assert "lacks the training data's column 'plan'" in refusal(
        read_rows, other, schema, True, None
    )
    assert "it has no header" in refusal(read_rows, file(text(BODY)), schema, False, None)
    unknown = file(changed(9, "plan", "gold"))
    assert "line 9, column 'plan': 'gold' is not" in refusal(read_rows, unknown, schema, True, None)


def test_without_a_header_the_label_may_be_left_out(file):
    schema = load_table(file(text(row[::-1] for row in BODY)), label_column="first").schema
    one_row = read_rows(file(text([BODY[1][3::-1]])), schema, False, None)
    assert_same(one_row.images, EXPECTED[1:2, 3::-1])


def test_a_folder_with_a_training_and_a_test_file(tmp_path, file):
    file(text(ROWS[:31]), "train.csv")
    file(text(row[::-1] for row in [HEADER, *BODY[30:]]), "test.csv")
    assert_same(load_table(tmp_path).test.images, EXPECTED[30:, :4])
    file(text(row[:4] for row in ROWS), "test.csv")
    assert "test.csv has no test labels, so 6 of the 30" in load_table(tmp_path).notes[1]


def test_class_numbers_are_names_in_their_order(file):
    rows = [["target", "x"], *([["10", "2.0", "2", "-1"][n % 4], n % 7] for n in range(40))]
    assert load_table(file(text(rows))).class_names == ("-1", "2", "10")


def test_a_table_of_text_alone_with_and_without_a_header(file):
    body = [[["2", "4", "5more"][n % 3], "ab"[n % 2], "xyz"[n % 3]] for n in range(30)]
    for rows in (body, [["doors", "kind", "sold"], *body]):
        dataset = load_table(file(text(rows)), label_column="last")
        assert len(dataset.train) + len(dataset.test) == 30
        assert dataset.schema.columns[0].categories == ["2", "4", "5more"]


FAULTS = {
    "line 9, column 'income': '12o' is not a number": changed(9, "income", "12o"),
    "line 9, column 'income': 'inf' is too large": changed(9, "income", "inf"),
    "line 9: check its quotation marks": changed(9, "city", "@").replace("@", '"Rome'),
    "line 41: has 3 values, but other rows have 5; is the file cut off?": text(ROWS)[:-18],
    "line 9: has 6 values": changed(9, "city", "@").replace("@", "Rome, Italy"),
    "'1.001' could have decimals or thousands": "x;y\n1.001;a\n950;b\n2.500;a\n7;b\n",
    "the label could be 'member' or 'plan'": text(with_column("member", lambda n: n % 2)),
    "the column 'plan' has 1 different value": text(respelled(lambda _: "a", columns=[4])),
    "has no rows below its header": text([HEADER]),
    "has no column to learn from": text([["x", "y"], *([1, n % 2] for n in range(9))]),
    "is no CSV table": b"\0\0\x08\x01\0\0\0\0",
}


@pytest.mark.parametrize("message", FAULTS)
def test_a_fault_gets_its_place_and_cause(file, message):
    assert message in refusal(load_table, file(FAULTS[message]))


@pytest.mark.parametrize(
    "target",
    [RNG.integers(0, 347, 400), RNG.normal(50, 12, 4000).round(), RNG.integers(0, 50, 4000) / 10],
    ids=["hundreds of values", "ages", "tenths"],
)
def test_a_number_to_predict_leads_to_the_regression(file, target):
    pixels = RNG.integers(0, 255, (len(target), 4)).tolist()
    path = file(
        text([[*"abcd", "target"], *([*p, t] for p, t in zip(pixels, target, strict=True))])
    )
    for reader in (load_table, load_dataset):
        assert '"A regression on a table" in docs/examples.md' in refusal(reader, path)


def test_many_classes_are_no_measurement(file):
    rows = [["x", "label"], *([n % 7, n % 60] for n in range(600))]
    assert load_table(file(text(rows))).classes == 60


@pytest.mark.parametrize("reader", [load_dataset, read_csv])
@pytest.mark.parametrize("columns", [4, 9, 13, 30, 36])
@pytest.mark.parametrize("header", [None, "x{}", "{}"])
def test_a_table_is_not_taken_for_images(file, reader, columns, header):
    body = [[*RNG.uniform(0, 8, columns).round(1), n % 3] for n in range(30)]
    names = [[*(header.format(n) for n in range(columns)), "label"]] if header else []
    assert "train table_mlp" in refusal(reader, file(text(names + body)))


@pytest.mark.parametrize(
    ("cell", "mark", "value"),
    [
        ("1,234.5", ".", 1234.5),
        ("1\u202f234,5 €", ",", 1234.5),
        ("12,34,567", ".", 1234567),
        ("−.5e1", ".", -5),
        ("3.5-", ".", -3.5),
        ("12.5 %", ".", 0.125),
        ("１２", ".", 12),
        ("N/A", ".", math.nan),
        ("1,5", ".", None),
        ("1.5", ",", None),
        ("(3", ".", None),
        ("10_20", ".", None),
        ("2024-01-31", ".", None),
    ],
)
def test_numerals(cell, mark, value):
    np.testing.assert_equal(number(cell, mark), value)


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("tables") / "table.csv"


CELLS = st.sampled_from(["", "0", "1", "1,234", "2.5", "1e999", "a", "b", "y", "id", '"', "Total"])


@settings(max_examples=150)
@given(st.integers(1, 4).flatmap(lambda n: st.lists(st.tuples(*[CELLS] * n), max_size=9)))
def test_any_cells_give_sound_inputs_or_one_line(path, rows):
    write(path, "\n".join(map(";".join, rows)))
    try:
        dataset = load_table(path, label_column="last")
    except DataError as error:
        assert str(error).startswith(str(path)) and str(error).isprintable()
    else:
        for split in (dataset.train, dataset.test):
            assert np.isfinite(encoded(dataset.schema.columns, split.images)).all()
            assert 0 <= split.labels.min() <= split.labels.max() < dataset.classes


@given(st.text(st.characters(categories=["L", "S"]), min_size=1, max_size=9))
def test_utf_8_is_never_taken_for_another_encoding(path, word):
    write(path, text([["x", "y"], *([n % 3, ["0", f"1{word}"][n % 2]] for n in range(10))]))
    expected = " ".join(unicodedata.normalize("NFKC", f"1{word}").split())
    assert load_table(path).class_names == ("0", expected)
