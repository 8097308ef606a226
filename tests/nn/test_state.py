"""What modules, optimizers and schedules hold, save and take back."""

import collections
import dataclasses
import itertools
import json
import types

import numpy as np
import pytest
import safetensors.numpy

import autograd_mini as am
from autograd_mini import nn, optim
from tests.compiler.comparing import strict

X = np.random.default_rng(0).standard_normal((8, 3), np.float32)


def network():
    return nn.Sequential(nn.Linear(3, 4), nn.BatchNorm1d(4), nn.Dropout(), nn.Linear(4, 1))


def optimizer_for(model, **settings):
    groups = [{"params": model[0].parameters(), "lr": 0.03}, {"params": model[1:].parameters()}]
    return optim.AdamW(groups, 0.1, **settings)


def schedule_for(optimizer):
    phases = [optim.LinearLR(optimizer, 0.1, total_iters=3), optim.CosineAnnealingLR(optimizer, 9)]
    return optim.SequentialLR(optimizer, phases, [3])


def train(model, optimizer, schedule, steps, wrap=lambda f: f):
    @wrap
    def step():
        optimizer.zero_grad()
        np.square(model(X)).mean().backward()
        optimizer.step()

    for _ in range(steps):
        step()
        schedule.step()
    return [weight.tolist() for weight in model.state_dict().values()]


@pytest.mark.parametrize("order", [*itertools.permutations(["model", "optimizer", "schedule"]), ()])
def test_resuming_gives_the_same_bits_in_any_order(order, tmp_path):
    model = network()
    optimizer = optimizer_for(model, betas=(0.5, 0.8), weight_decay=0.2)
    things = {"model": model, "optimizer": optimizer, "schedule": schedule_for(optimizer)}
    train(*things.values(), 5)
    am.save(things | {"epoch": 5}, path := tmp_path / "all.safetensors")
    expected = train(*things.values(), 4)

    new = {"model": (model := network()), "optimizer": optimizer_for(model)}
    for name in order:
        if name == "schedule":
            new[name] = schedule_for(new["optimizer"])
        am.load({name: new[name]}, path)
    if not order:
        new["schedule"] = schedule_for(new["optimizer"])
        assert am.load(new, path) == {"epoch": 5}
    assert train(*new.values(), 4) == expected


def test_a_schedule_that_is_built_after_its_optimizer_is_loaded():
    first, second = (optim.SGD([nn.Parameter(0.0)], 0.1) for _ in range(2))
    saved = optim.CosineAnnealingLR(first, T_max=10)
    for _ in range(6):
        saved.step()
    second.load_state_dict(first.state_dict())
    schedule = optim.CosineAnnealingLR(second, T_max=10)
    schedule.load_state_dict(json.loads(json.dumps(saved.state_dict())))
    schedule.step()
    assert second.lr == pytest.approx(0.02061, abs=1e-5)
    schedule.load_state_dict({"steps": 10})  # as format 1 has it
    assert second.lr == 0


def test_two_schedules_cannot_take_turns():
    optimizer = optim.SGD([nn.Parameter(0.0)], 0.1)
    both = [optim.LinearLR(optimizer), optim.StepLR(optimizer, 2)]
    with pytest.raises(RuntimeError, match="SequentialLR"):
        for schedule in both * 2:
            schedule.step()


def test_an_optimizers_settings_are_restored():
    saved = optim.Adam([nn.Parameter(0.0)], 0.5, (0.1, 0.2), weight_decay=0.3)
    other = optim.Adam([nn.Parameter(0.0)])
    other.load_state_dict(saved.state_dict())
    assert (other.lr, other.betas, other.weight_decay) == (0.5, (0.1, 0.2), 0.3)


@strict
def test_a_compiled_step_follows_its_groups():
    def run(wrap):
        am.manual_seed(0)
        optimizer = optimizer_for(model := network())

        def change():
            optimizer.lr *= 0.9
            optimizer.param_groups[1]["weight_decay"] = 0.5 * (optimizer.lr < 0.017)

        return np.concatenate(
            train(model, optimizer, types.SimpleNamespace(step=change), 9, wrap)[2:4]
        )

    np.testing.assert_allclose(run(am.compile), run(lambda f: f), 1e-3, 1e-4)


@pytest.mark.parametrize(
    ("group", "message"),
    [({"amsgrad": True}, "no setting amsgrad"), ({"betas": (0.9, 1)}, "betas must")],
)
def test_a_groups_settings_are_checked(group, message):
    with pytest.raises((TypeError, ValueError), match=message):
        optim.Adam([{"params": [nn.Parameter(0.0)], **group}])


def test_a_load_that_fails_changes_nothing(tmp_path):
    model, other = network(), network()
    am.save([model, optimizer_for(model)], path := tmp_path / "both.safetensors")
    before = other[0].weight.tolist()
    with pytest.raises(ValueError, match="exp_avg"):
        am.load([other, optim.SGD(other.parameters())], path)
    assert other[0].weight.tolist() == before
    with pytest.raises(ValueError, match="several things"):
        am.load(other, path)


def test_loading_loosely():
    small, large = nn.Sequential(nn.Linear(3, 4)), network()
    missing, unexpected = large.load_state_dict(small.state_dict() | {"head": X}, strict=False)
    assert "3.bias" in missing and "0.bias" not in missing and unexpected == ["head"]
    assert large[0].weight.tolist() == small[0].weight.tolist()
    with pytest.raises(ValueError, match="has shape"):
        large.load_state_dict({"0.bias": X}, strict=False)


def test_tied_weights(tmp_path):
    model = nn.Sequential(nn.Embedding(8, 3), nn.Linear(3, 8, bias=False))
    model[1].weight = model[0].weight
    safetensors.numpy.save_file({"1.weight": X}, path := tmp_path / "tied.safetensors")
    am.load(model, path)
    assert model[0].weight.tolist() == X.tolist()
    with pytest.raises(ValueError, match="one tied weight"):
        model.load_state_dict({"0.weight": X, "1.weight": -X})


def test_a_file_of_bfloat16(tmp_path):
    torch = pytest.importorskip("torch")
    theirs = torch.nn.BatchNorm1d(3).to(torch.bfloat16)
    theirs.weight.data = torch.tensor([1.5, -1e30, 3e-5]).to(torch.bfloat16)
    pytest.importorskip("safetensors.torch").save_model(theirs, path := str(tmp_path / "half"))
    am.load(ours := nn.BatchNorm1d(3), path)
    assert ours.weight.tolist() == theirs.weight.tolist()


def test_adam_on_float16():
    weight = nn.Parameter([1, 0], dtype=np.float16)
    optimizer = optim.Adam([weight], 0.1)
    (weight * weight / 1000).sum().backward()
    optimizer.step()
    assert weight.dtype == np.float16 and weight.tolist() == pytest.approx([0.9, 0], abs=1e-3)


def test_a_norm_layer_without_its_bias():
    layer = nn.LayerNorm(2)
    layer.weight.assign(3)
    layer.bias = None
    assert layer([0.0, 2]).tolist() == pytest.approx([-3, 3], abs=1e-4)


Pair = dataclasses.make_dataclass("Pair", ["first"])
CONTAINERS = {
    "0": [lambda m: collections.deque([m]), lambda m: nn.ModuleList([m])],
    "first": [
        lambda m: types.SimpleNamespace(first=m),
        Pair,
        lambda m: nn.ModuleDict({"first": m}),
    ],
}


@pytest.mark.parametrize(("key", "contain"), [(k, f) for k, fs in CONTAINERS.items() for f in fs])
def test_modules_in_containers_are_found(key, contain):
    model = nn.Module()
    model.inner = contain(nn.Linear(1, 1, bias=False))
    assert list(model.state_dict()) == [f"inner.{key}.weight"]


def test_modules_in_a_set_are_refused():
    model = nn.Module()
    model.inner = {nn.Linear(1, 1)}
    with pytest.raises(TypeError, match="use a list"):
        model.parameters()


def test_a_shared_module_is_listed_once():
    model = nn.Sequential(layer := nn.Linear(1, 1, bias=False), layer)
    assert list(model.modules()) == [model, layer]
    assert list(model.state_dict()) == ["0.weight", "1.weight"]
