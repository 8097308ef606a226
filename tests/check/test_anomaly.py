import numpy as np
import pytest

import autograd_mini as am

MASK = np.array([[0, -np.inf], [0, 0]])


def leaf(data, dtype=float):
    return am.Tensor(data, requires_grad=True, dtype=dtype)


@pytest.mark.parametrize(
    ("f", "message"),
    [
        (lambda x: np.sin(np.log(x - 2)), r"log made nan at \[0\], from -1"),
        (lambda x: 1 / (x - 3), r"divide made inf at \[1\], from 1 and 0"),
        (lambda x: np.exp(x.astype(np.float32) * 50), r"exp made inf at \[1\], from 150"),
        (lambda x: (x * 1e200) @ (x * 1e200), "matmul made inf"),
        (lambda x: np.exp(x * [-np.inf, 1000]), r"exp made inf at \[1\]"),
        (lambda x: am.softmax(x + np.inf), "softmax made nan"),
        (lambda x: (x + MASK) * 0, "multiply made nan"),
        (lambda x: np.log(x.detach() - 1), "log made -inf"),
    ],
)
def test_forward_names_the_op_and_the_line(f, message):
    with pytest.raises(am.AnomalyError, match=message) as caught, am.detect_anomaly():
        f(leaf([1, 3]))
    assert f"{__file__}:{f.__code__.co_firstlineno}: (lambda x" in str(caught.value)


@pytest.mark.parametrize("create_graph", [False, True])
def test_backward_names_the_line_that_built_the_op(create_graph):
    x = leaf([0, 0])
    length = np.sqrt((x * x).sum())
    expected = r"(?s)in backward, the rule for input 0 of sqrt made inf.*length = np\.sqrt"
    with pytest.raises(am.AnomalyError, match=expected), am.detect_anomaly():
        (length + 1).backward(create_graph=create_graph)


@pytest.mark.parametrize("create_graph", [False, True])
@pytest.mark.parametrize(
    "f",
    [
        lambda x: am.softmax(x + MASK) ** 2,
        lambda x: am.softmax(np.where(MASK == 0, x, -np.inf) / x.sum()),
        lambda x: am.cross_entropy(x + MASK, [0, 1]),
        lambda x: am.cross_entropy(x + MASK, np.eye(2)),
        lambda x: am.logsumexp(x + MASK, axis=1),
        lambda x: am.max_pool2d(x[None], 2, padding=1),
        lambda x: np.where(x > 1, np.sqrt(x - 1), 0),
        lambda x: np.clip(x, None, 2),
    ],
)
def test_a_mask_or_an_unused_slope_is_not_reported(f, create_graph):
    x = leaf([[1, 2], [3, 4]])
    with am.detect_anomaly():
        f(x).sum().backward(create_graph=create_graph)
    assert np.isfinite(x.grad.numpy()).all()


def test_it_nests_inside_a_check():
    norm = am.nn.BatchNorm1d(2)
    before = {name: value.tolist() for name, value in norm.state_dict().items()}
    am.gradcheck(am.detect_anomaly()(norm), np.arange(6.0).reshape(3, 2) ** 2)
    assert {name: value.tolist() for name, value in norm.state_dict().items()} == before
    with pytest.raises(am.AnomalyError), am.detect_anomaly():
        am.gradcheck(np.log, [-1.0])


def test_it_decorates_a_function_and_ends_with_it():
    with pytest.raises(am.AnomalyError):
        am.detect_anomaly()(am.grad(np.sqrt))(0.0)
    assert am.grad(np.sqrt)(0.0) == np.inf
