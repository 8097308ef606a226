import pickle

import numpy as np
import pytest

import autograd_mini as am
from autograd_mini import nn
from autograd_mini.viz.notes import FIRST_PASSES
from tests.viz.models import with_a_root_at_zero
from tests.viz.pictures import cards, differentiated, verdict

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")
SIZES = {"small": 4, "large": 40_000}
cube = am.Op("cube", lambda x: x**3, lambda g, out, x: g * 2 * x**2)
fragile = am.Op("fragile", np.sin, lambda g, out, x: g * np.where(x == 0, np.nan, np.cos(x)))


def after_a_loop(f, size):
    """`f`'s graph for an input with one zero, once a loop has run it on inputs with none."""
    for passes in range(FIRST_PASSES + 1, -1, -1):
        data = np.full(size, 0.5)
        data[size // 2 + 1] = bool(passes)
        loss = differentiated(f(am.Tensor(data, True, name="x") * 1).sum())
    return loss


@pytest.mark.parametrize("size", SIZES.values(), ids=SIZES)
@pytest.mark.parametrize(
    ("f", "said"),
    [
        (lambda x: np.sin(np.sqrt(x)), "the derivative of sqrt made the first infinity"),
        (lambda x: np.tanh(x) + np.sqrt(x) + np.exp(x), "derivative of sqrt made the first inf"),
        (lambda x: np.exp(x) * fragile(x) + x * x, "the derivative of fragile made the first NaN"),
        (lambda x: np.sqrt(x.reshape(2, -1).T), "the derivative of sqrt made the first infinity"),
        (lambda x: np.cos(np.log(x - 0.25)) + 1, "log made the first NaN"),
        (lambda x: np.sin(1 / x), "divide made the first infinity"),
        (lambda x: (y := np.exp(800 - 1000 * x)) / (y + 1), "exp made the first infinity"),
        (lambda x: np.log(x) + np.sqrt(x - 0.25), "sqrt made the first NaN"),
    ],
)
def test_the_op_and_its_line_are_named(f, said, size):
    words = verdict(am.draw(after_a_loop(f, size)))
    assert said in words and "or that of" not in words
    assert f"test_culprit.py:{f.__code__.co_firstlineno}: (lambda x:" in words


@pytest.mark.parametrize("rows", [6, 2000])
@pytest.mark.parametrize(
    ("depth", "box"), [(None, "sqrt"), (1, "0: Sequential"), (0, "Sequential")]
)
def test_a_closed_module_names_the_culprit_inside(rows, depth, box):
    words = verdict(am.draw(differentiated(with_a_root_at_zero(rows)), depth=depth))
    assert words.startswith(box)
    assert "the derivative of sqrt made the first infinity in 0.2: Spread models.py:" in words
    assert words.endswith("(np.sqrt(variance) + 1)")


def test_a_fold_names_the_culprit_inside():
    x = am.Tensor(1.0, True)
    words = verdict(am.draw(np.stack([np.log(x - 2 * (k == 40)) for k in range(100)])))
    assert words.startswith("98 more times") and "log made the first NaN" in words


def test_rules_that_cannot_be_told_apart_are_both_named():
    by_y, by_x = (lambda g, out, y, x, k=k: g * (x, -y)[k] / (x * x + y * y) for k in (0, 1))
    angle = am.Op("angle", np.arctan2, by_y, by_x)

    def f(x):
        return angle(x, x * 2) + x / (x + 1)

    loss = after_a_loop(lambda x: angle(y := x * 1, x * 2) + y / (x + 1), SIZES["large"])
    assert "angle" in verdict(am.draw(loss))
    kept = f(am.Tensor(np.arange(40_000.0), True)).sum()
    words = verdict(am.draw(differentiated(kept, retain_graph=True)))
    assert "the derivative of angle made the first NaN test_culprit" in words


def test_data_that_holds_a_nan_is_blamed():
    images = am.Tensor(np.ones((300, 300), np.float32), name="images")
    images[7, 7] = np.nan
    loss = differentiated(nn.Linear(300, 2)(images).sum())
    assert "images holds the first NaN" in verdict(am.draw(loss))


def test_a_weight_that_a_step_has_spoiled_since_is_not_blamed():
    w = nn.Parameter([-1.0, 1.0], name="w")
    loss = differentiated(np.sqrt(w).sum())
    am.optim.SGD([w], lr=1).step()
    assert "sqrt made the first NaN" in verdict(am.draw(loss))


def test_a_gradient_left_from_an_earlier_pass_blames_no_op():
    w = nn.Parameter(0.0, name="w")
    np.sqrt(w).backward()
    assert "is left from an earlier pass" in verdict(am.draw(differentiated(np.sin(w))))


def test_a_mask_is_no_culprit_and_an_unused_nan_says_so():
    x, mask = am.Tensor([[1.0, 2], [3, 4]], True), np.array([[0, -np.inf], [0, 0]])
    for masked in (x + mask, np.where(mask == 0, x, -np.inf)):
        assert verdict(am.draw(masked)) is None
        assert verdict(am.draw(differentiated(am.cross_entropy(masked, [0, 1])))) is None
    assert "softmax made the first NaN" in verdict(am.draw(am.softmax(x - mask)))
    unused = differentiated(np.where(x > 2, np.sqrt(x - 2), 0).sum())
    assert "sqrt made the first NaN, which goes unused" in verdict(am.draw(unused))


def failure(f, *inputs, **options):
    with pytest.raises(am.GradcheckError) as caught:
        am.gradcheck(f, *inputs, **options)
    return caught.value


def test_a_failed_gradcheck_draws_its_graph():
    w = nn.Parameter(0.5, name="w")
    drawing = am.draw(failure(lambda x: np.sin(cube(x * w)), 2.0))
    words = verdict(drawing)
    assert words.startswith("cube") and "the rule for input 0 of cube is wrong" in words
    assert "np.sin(cube(x * w))" in words
    assert cards(drawing)["x"] == ["value", "2", "grad", "0.54"]
    assert w.grad is None


def test_other_failures_of_gradcheck():
    flat = am.Op("flat", np.square, lambda g, out, x: g * 2 * am.Tensor(x).detach())
    assert "log made the first NaN" in verdict(am.draw(failure(np.log, -1.0)))
    assert "derivative of sqrt made" in verdict(am.draw(failure(np.sqrt, 0.0)))
    assert verdict(am.draw(failure(lambda x: x * x.detach(), 2.0))) is None
    with pytest.raises(ValueError, match="before there was a graph"):
        am.draw(failure(flat, 1))


def test_the_error_still_goes_to_another_process():
    error = failure(cube, 2.0)
    assert str(pickle.loads(pickle.dumps(error))) == str(error)
