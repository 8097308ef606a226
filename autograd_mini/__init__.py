"""A small, fast autodiff framework on NumPy that draws its graphs and checks its gradients."""

import importlib
from typing import TYPE_CHECKING, Any

from autograd_mini import habits, nn, optim
from autograd_mini.core.hooks import no_grad
from autograd_mini.core.tensor import Tensor
from autograd_mini.nn.weights import load, save
from autograd_mini.ops.custom import CustomOp as Op
from autograd_mini.ops.neural.activations import (
    elu,
    gelu,
    leaky_relu,
    log_softmax,
    logsumexp,
    relu,
    sigmoid,
    silu,
    softmax,
    softplus,
)
from autograd_mini.ops.neural.attention import scaled_dot_product_attention
from autograd_mini.ops.neural.convolution import conv1d, conv2d, conv_transpose2d
from autograd_mini.ops.neural.losses import (
    accuracy,
    binary_cross_entropy_with_logits,
    cross_entropy,
    huber_loss,
    kl_div,
    l1_loss,
    mse_loss,
    nll_loss,
    one_hot,
    smooth_l1_loss,
)
from autograd_mini.ops.neural.pooling import avg_pool2d, max_pool2d
from autograd_mini.ops.neural.random import dropout, manual_seed, rand, randint, randn, randperm
from autograd_mini.ops.numpy_api.creation import array
from autograd_mini.ops.primitives.products import matmul
from autograd_mini.transforms.forward import jvp
from autograd_mini.transforms.jacobians import hessian, jacobian
from autograd_mini.transforms.reverse import grad, gradients, value_and_grad, vjp
from autograd_mini.transforms.vmap import vmap
from autograd_mini.viz import notes  # noqa: F401  # it has to be there before any backward pass

if TYPE_CHECKING:
    from autograd_mini.check import AnomalyError, GradcheckError, detect_anomaly, gradcheck
    from autograd_mini.compiler import (
        CompileWarning,
        compile,
        for_each,
        get_num_threads,
        set_num_threads,
    )
    from autograd_mini.viz.drawing import draw

# Loaded at first use, which keeps `import autograd_mini` close to `import numpy`.
LAZY = {
    "check": ("AnomalyError", "GradcheckError", "detect_anomaly", "gradcheck"),
    "compiler": ("CompileWarning", "compile", "for_each", "get_num_threads", "set_num_threads"),
    "data": (),
    "scipy": (),
    "viz.drawing": ("draw",),
}

__version__ = "0.2.0"
__all__ = [
    "AnomalyError", "CompileWarning", "GradcheckError", "Op", "Tensor", "accuracy", "array",
    "avg_pool2d", "binary_cross_entropy_with_logits", "compile", "conv1d", "conv2d",
    "conv_transpose2d", "cross_entropy", "detect_anomaly", "draw", "dropout", "elu", "for_each",
    "gelu", "get_num_threads", "grad", "gradcheck", "gradients", "hessian", "huber_loss",
    "jacobian", "jvp", "kl_div", "l1_loss", "leaky_relu", "load", "log_softmax", "logsumexp",
    "manual_seed", "matmul", "max_pool2d", "mse_loss", "nll_loss", "nn", "no_grad", "one_hot",
    "optim", "rand", "randint", "randn", "randperm", "relu", "save", "scaled_dot_product_attention",
    "set_num_threads", "sigmoid", "silu", "smooth_l1_loss", "softmax", "softplus", "value_and_grad",
    "vjp", "vmap",
]  # fmt: skip

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        for package, names in LAZY.items():
            if name == package or name in names:
                module = importlib.import_module(f"{__name__}.{package}")
                return module if name == package else getattr(module, name)
        in_numpy = not name.startswith("_") and name in dir(importlib.import_module("numpy"))
        raise habits.missing(__name__, name, f"np.{name}" if in_numpy else None)

    def __dir__() -> list[str]:
        return __all__
