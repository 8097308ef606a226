import csv
import io
from pathlib import Path

import numpy as np
import pytest

from autograd_mini.data import Dataset, Split, load_table
from autograd_mini.training import RunError, open_run, train
from tests.training.making import assert_same_run, write_table
from tests.training.test_resume import interrupted

pytestmark = pytest.mark.usefixtures("no_report")


@pytest.mark.parametrize("name", ["iris", "wine", "breast_cancer"])
def test_within_two_points_of_scaled_logistic_regression(name):
    """With -s, this prints the figures in docs/models.md."""
    pytest.importorskip("sklearn")
    from sklearn import datasets, linear_model, model_selection, pipeline, preprocessing

    frame, scores = getattr(datasets, f"load_{name}")(as_frame=True).frame, []
    for seed in range(5):
        parts = model_selection.train_test_split(frame, random_state=seed, stratify=frame.target)
        for part, file in zip(parts, ("train.csv", "test.csv"), strict=True):
            part.to_csv(file, index=False)
        steps = preprocessing.StandardScaler(), linear_model.LogisticRegression()
        known, unseen = ((part.drop(columns="target"), part.target) for part in parts)
        theirs = pipeline.make_pipeline(*steps).fit(*known).score(*unseen)
        scores.append([train("table_mlp", ".", threads=1).record.kept.test_accuracy, theirs])
    ours, theirs = np.mean(scores, axis=0)
    print(f"| {name} | {ours:.1%} | {theirs:.1%} |")
    assert ours >= theirs - 0.02


def test_a_table_from_the_command_to_its_predictions(command, refused, capsys):
    table = write_table(Path("shop.csv"))
    assert "train table_mlp" in refused("train", "mnist_relu", "--data", table)
    said = command("train", "table_mlp", "--data", table, "--epochs", 20, "--out", "run")
    assert "80 training and 20 test rows of 3 columns, in 2 classes" in said and "compiled" in said
    assert "Test accuracy 100.00%" in said and "Accuracy 100.00%" in command("evaluate", "run")

    Path("new.csv").write_text("Weight;extra;=colour;noise\n9,5;x;red;0\n9,5;x;<blue>;\n")
    rows = list(csv.DictReader(io.StringIO(command("predict", "run", "new.csv"))))
    assert [(row["row"], row["name"]) for row in rows] == [("1", "'=yes"), ("2", "no")]
    assert "lacks the training data's column 'sold'" in refused(
        "evaluate", "run", "--data", "new.csv"
    )
    assert "80 of the 100 test rows also occur" in command("evaluate", "run", "--data", table)
    assert "0.weight" in command("gradcheck", "table_mlp", "--data", table)


def test_a_run_on_a_table_resumes_and_keeps_its_columns():
    table, options = write_table(Path("shop.csv")), {"epochs": 4, "eager": True}
    interrupted(7, "table_mlp", table, out="cut", **options)
    train("table_mlp", out="cut", resume=True)
    train("table_mlp", load_table(table), out="whole", **options)
    assert_same_run("cut", "whole")
    assert open_run("cut").record.data.schema == load_table(table).schema
    with pytest.raises(RunError, match="table_mlp"):
        train("mnist_relu", load_table(table))


def test_arrays_are_columns_of_numbers_in_any_unit():
    values = np.random.default_rng(0).normal(size=(60, 4))
    labels, chances = (values[:, 0] > 0) * 1, []
    for rows in (values, values * [1e-3, 1, 1e3, 1e9] - 7):
        dataset = Dataset(Split(rows, labels), Split(rows, labels), ("low", "high"))
        chances.append(train("table_mlp", dataset, epochs=3, eager=True).predict(rows))
    np.testing.assert_allclose(*chances, atol=1e-5)
