from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import autograd_mini as am
from autograd_mini import nn, optim
from autograd_mini.data import Dataset, Split
from autograd_mini.training import RunError, Watcher, metrics, train
from autograd_mini.training.recipe import load_model, model_names
from tests.training.making import stripes, tiny_dataset, write_model


def arrays(run):
    return {key: value.numpy() for key, value in run.network.state_dict().items()}


@pytest.mark.parametrize("name", model_names())
def test_each_shipped_model_learns_other_sizes_and_classes(name):
    dataset = tiny_dataset(count=48, classes=3, side=12)
    run = train(name, dataset, epochs=12, batch_size=12, eager=True)
    first, last = run.record.epochs[0], run.record.epochs[-1]
    assert last.train_loss < first.train_loss
    assert run.predict(dataset.test.images).shape == (21, 3)
    assert not list(Path().iterdir())  # without `out`, nothing is written


def test_the_loop_matches_one_written_by_hand(model):
    dataset, recipe = tiny_dataset(), load_model(model).recipe
    recipe = replace(recipe, clip=lambda parameters: optim.clip_grad_value(parameters, 0.05))
    heard, watcher = [], Watcher()
    watcher.stepped = lambda step, loss: heard.append((step, loss))
    run = train(recipe, dataset, seed=4, eager=True, watcher=watcher)

    am.manual_seed(4)
    network = recipe.network((1, 6, 6), 3)
    optimizer = recipe.optimizer(network.parameters())
    images, labels = dataset.train.images / np.float32(255), dataset.train.labels
    for epoch in run.record.epochs:
        order, total, right = np.random.default_rng([4, epoch.epoch]).permutation(50), 0, 0
        for step, rows in enumerate(np.split(order, [16, 32, 48]), 1):
            optimizer.zero_grad()
            loss = am.cross_entropy(scores := network(images[rows]), labels[rows])
            loss.backward()
            optim.clip_grad_value(network.parameters(), 0.05)
            optimizer.step()
            assert heard.pop(0) == (step, pytest.approx(loss.item()))
            total += loss.item() * len(rows)
            right += (scores.numpy().argmax(1) == labels[rows]).sum()
        scores = network(dataset.test.images / np.float32(255))
        assert epoch.train_loss == pytest.approx(total / 50)
        assert epoch.train_accuracy == right / 50
        assert epoch.test_loss == pytest.approx(
            am.cross_entropy(scores, dataset.test.labels).item()
        )
        assert epoch.test_accuracy == am.accuracy(scores, dataset.test.labels).item()
    for key, value in network.state_dict().items():
        np.testing.assert_array_equal(arrays(run)[key], value.numpy())


def test_the_seed_decides(stateful):
    same, again, other = (train(stateful, tiny_dataset(), seed=s, eager=True) for s in (1, 1, 2))
    np.testing.assert_equal(arrays(same), arrays(again))
    assert not np.allclose(arrays(same)["1.weight"], arrays(other)["1.weight"])


def test_augmentation_sees_each_training_image_once_even_a_lone_last_one(stateful):
    class Counter(nn.Module):
        def forward(self, x):
            sizes.append(len(x))
            return x

    sizes, recipe = [], replace(load_model(stateful).recipe, augment=Counter())
    run = train(recipe, tiny_dataset(count=33), epochs=1, eager=True)
    assert sizes == [16, 17]
    assert arrays(run)["2.num_batches_tracked"] == 2


def test_lr_replaces_a_plain_rate_and_a_schedules_peak(model, stateful):
    assert train(model, tiny_dataset(), lr=0.5, eager=True).record.epochs[-1].lr == 0.5
    usual, chosen = (
        [epoch.lr for epoch in run.record.epochs]
        for lr in (None, 0.06)
        for run in [train(stateful, tiny_dataset(), lr=lr, batch_size=50, epochs=10, eager=True)]
    )
    assert max(usual) == pytest.approx(0.02)
    assert chosen == pytest.approx([3 * rate for rate in usual])


def test_validation_picks_the_epoch_and_the_test_set_picks_nothing(model):
    noise = Split(stripes(60, 0).images, np.random.default_rng(0).integers(0, 3, 60))
    options = {"validation": 0.3, "eager": True}
    run, other = (
        train(model, Dataset(noise, test, ("a", "b", "c")), epochs=50, patience=3, **options)
        for test in (stripes(21, 1), noise)
    )
    record = run.record
    assert len(record.epochs) == record.kept_epoch + 3 < 50
    assert record.kept.validation_accuracy == max(e.validation_accuracy for e in record.epochs)
    np.testing.assert_equal(arrays(run), arrays(other))
    dataset = Dataset(noise, noise, ("a", "b", "c"))
    np.testing.assert_equal(
        arrays(run), arrays(train(model, dataset, epochs=record.kept_epoch, **options))
    )


def test_scaled_pixels_are_not_scaled_again(model):
    whole = tiny_dataset()
    parts = (
        Split(part.images / np.float32(255), part.labels) for part in (whole.train, whole.test)
    )
    scaled = Dataset(*parts, whole.class_names)
    np.testing.assert_equal(*(arrays(train(model, data, eager=True)) for data in (whole, scaled)))


@pytest.mark.parametrize(
    ("stored", "given"),
    [((5,), (1, 1, 5)), ((5, 7), (1, 5, 7)), ((5, 7, 3), (3, 5, 7)), ((3, 5, 7), (3, 5, 7))],
)
def test_images_reach_the_network_channels_first(model, stored, given):
    shapes, recipe = set(), load_model(model).recipe
    noting = replace(recipe, network=lambda s, c: shapes.add(s) or recipe.network(s, c))
    split = Split(np.full((4, *stored), 200, np.uint8), np.arange(4) % 2)
    train(noting, Dataset(split, split, ("a", "b")), epochs=1, eager=True)
    assert shapes == {given}


@pytest.mark.parametrize("count", [1, 4, 5, 11])
def test_scoring_runs_in_equal_bounded_batches(monkeypatch, count):
    class Mirror(nn.Module):
        def forward(self, x):
            sizes.append(len(x))
            return x.reshape(len(x), -1)

    monkeypatch.setattr(metrics, "PIXELS_AT_ONCE", 4 * 36)
    sizes, images = [], stripes(count, 0).images
    scores = metrics.Scorer(Mirror())(images)
    np.testing.assert_allclose(scores, images.reshape(count, -1) / 255, rtol=1e-6)
    assert len(set(sizes)) == 1 and sizes[0] <= 4


def test_logits_log_probabilities_and_probabilities_give_the_same():
    expected = np.array([[0.7, 0.2, 0.1]])
    for scores in (expected, np.log(expected), np.log(expected) + 5):
        np.testing.assert_allclose(metrics.probabilities(scores), expected)


def test_gradient_norms_are_each_layers(model):
    dataset = tiny_dataset(count=64)
    run = train(model, dataset, epochs=1, eager=True)
    run.network.zero_grad()
    scores = run.network(dataset.train.images / np.float32(255))
    am.cross_entropy(scores, dataset.train.labels).backward()
    expected = {
        str(n): np.linalg.norm(np.append(run.network[n].weight.grad, run.network[n].bias.grad))
        for n in (1, 3)
    }
    assert run.record.kept.gradient_norms == pytest.approx(expected, rel=1e-5)


def test_a_network_with_the_wrong_number_of_outputs_is_refused(tmp_path):
    recipe = load_model(write_model(tmp_path / "m.py")).recipe
    fixed = replace(recipe, network=lambda shape, classes: recipe.network(shape, 10))
    with pytest.raises(RunError, match=r"3 classes.*\(2, 10\)"):
        train(fixed, tiny_dataset(), eager=True)
