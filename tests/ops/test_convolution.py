import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import autograd_mini as am
from autograd_mini.ops.neural import convolution
from autograd_mini.testing import arrays


def sizes(least, most):
    return st.integers(least, most) | st.tuples(*[st.integers(least, most)] * 2)


IMAGES = arrays(st.tuples(st.integers(1, 2), st.just(2), st.integers(5, 8), st.integers(5, 8)))
FILTERS = arrays(st.tuples(st.just(3), st.just(2), st.integers(1, 3), st.integers(1, 3)))


def assert_matches_pytorch(name, inputs, **options):
    torch = pytest.importorskip("torch")
    ours = [am.Tensor(x, True) for x in inputs]
    theirs = [torch.tensor(x, requires_grad=True) for x in inputs]
    out = getattr(am, name)(*ours, **options)
    expected = getattr(torch.nn.functional, name)(*theirs, **options)
    np.testing.assert_allclose(out.numpy(), expected.detach().numpy(), atol=1e-12, strict=True)
    seed = np.random.default_rng(0).normal(size=out.shape)
    out.backward(seed)
    expected.backward(torch.tensor(seed))
    for mine, other in zip(ours, theirs, strict=True):
        np.testing.assert_allclose(mine.grad.numpy(), other.grad.numpy(), atol=1e-12, strict=True)


@settings(max_examples=settings().max_examples * 2)
@given(IMAGES, FILTERS, arrays((3,)), sizes(1, 3), sizes(0, 2), sizes(1, 2))
def test_conv2d(x, weight, bias, stride, padding, dilation):
    options = {"stride": stride, "padding": padding, "dilation": dilation}
    assert_matches_pytorch("conv2d", [x, weight, bias], **options)


@pytest.mark.parametrize("order", ["C", "F"])
@pytest.mark.parametrize(
    "options",
    [{"padding": 1}, {"dilation": 2, "padding": (3, 1)}, {"groups": 2}, {"stride": (1, 2)},
     {"stride": 2}, {"padding": 4}],
)  # fmt: skip
@pytest.mark.parametrize("name", ["conv2d", "conv_transpose2d"])
def test_images_large_enough_to_go_row_by_row(name, options, order):
    rng = np.random.default_rng(0)
    x, weight = rng.random((3, 8, 19, 22)), rng.random((8, 8 // options.get("groups", 1), 3, 2))
    assert_matches_pytorch(name, [np.asarray(x - 0.5, order=order), weight - 0.5], **options)


@pytest.mark.parametrize("side", [6, 33])
@pytest.mark.parametrize("options", [{"padding": 1}, {"stride": 2}, {"groups": 4}])
@pytest.mark.parametrize("block_bytes", [1, 2**16, 2**20])
def test_a_batch_that_goes_block_by_block(monkeypatch, block_bytes, options, side):
    monkeypatch.setattr(convolution, "BLOCK_BYTES", block_bytes)
    rng = np.random.default_rng(0)
    x, weight = rng.random((7, 8, side, side)), rng.random((4, 8 // options.get("groups", 1), 3, 3))
    assert_matches_pytorch("conv2d", [x - 0.5, weight - 0.5], **options)


@pytest.mark.parametrize("side", [6, 20])
def test_a_batch_of_no_images(side):
    assert_matches_pytorch("conv2d", [np.ones((0, 8, side, side)), np.ones((4, 8, 3, 3))])


@pytest.mark.filterwarnings("ignore:Using padding='same'")
@given(IMAGES, FILTERS, st.sampled_from(["same", "valid"]), sizes(1, 2))
def test_conv2d_of_one_image_with_named_padding(x, weight, padding, dilation):
    assert_matches_pytorch("conv2d", [x[0], weight], padding=padding, dilation=dilation)


@pytest.mark.parametrize("name", ["max_pool2d", "avg_pool2d"])
@given(IMAGES, sizes(2, 4), st.none() | sizes(1, 3), sizes(0, 1))
def test_pooling(name, x, kernel_size, stride, padding):
    assert_matches_pytorch(name, [x], kernel_size=kernel_size, stride=stride, padding=padding)


@pytest.mark.parametrize("value", [0.0, -1.0])
def test_max_pooling_gives_a_tie_to_the_first_element(value):
    x = np.full((1, 1, 5, 5), value)
    assert_matches_pytorch("max_pool2d", [x], kernel_size=3, stride=2, padding=1)


def test_a_stride_that_leaves_input_over_gives_it_no_gradient():
    x = am.Tensor(np.ones((1, 1, 5, 5)), True)
    am.conv2d(x, np.ones((1, 1, 2, 2)), stride=2).sum().backward()
    np.testing.assert_array_equal(x.grad.numpy()[0, 0], np.pad(np.ones((4, 4)), (0, 1)))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda x: am.conv2d(x, np.ones((1, 3, 2, 2))), r"\(1, 2, 4, 4\) and \(1, 3, 2, 2\)"),
        (lambda x: am.conv2d(x, np.ones((1, 2, 5, 5))), "cannot fit a window"),
        (lambda x: am.conv2d(x, np.ones((1, 2, 2, 2)), np.ones(2)), "bias"),
        (lambda x: am.conv2d(x, np.ones((1, 2, 2, 2)), stride=0), "stride"),
        (lambda x: am.conv2d(x, np.ones((1, 2, 2, 2)), stride=2, padding="same"), "stride 1"),
        (lambda x: am.max_pool2d(x, 2, padding=2), "half the window"),
        (lambda x: am.avg_pool2d(x[0, 0], 2), "batch, channels"),
    ],
)
def test_bad_arguments_are_named(call, message):
    with pytest.raises(ValueError, match=message):
        call(am.Tensor(np.ones((1, 2, 4, 4))))
