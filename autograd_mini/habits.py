"""What people write out of habit from PyTorch and JAX, and what it is called here.

There is one spelling, NumPy's. These tables only feed error messages.
"""

import functools
from collections.abc import Callable, Iterable
from typing import Any, NoReturn, TypeVar

F = TypeVar("F", bound=Callable[..., Any])


def table(advice: dict[str, str]) -> dict[str, str]:
    """`{}` in the advice stands for the name."""
    return {n: text.replace("{}", n) for names, text in advice.items() for n in names.split()}


OF_TENSORS = table({
    "view view_as reshape_as": "x.reshape(shape)",
    "unsqueeze": "x[:, None] or np.expand_dims(x, axis)",
    "permute": "x.transpose(axes)",
    "t": "x.T",
    "expand expand_as": "np.broadcast_to(x, shape)",
    "chunk": "np.array_split(x, count, axis)",
    "split": "np.split(x, count, axis), which takes the number of parts and not their size",
    "unbind": "np.unstack(x, axis=axis)",
    "gather": "np.take_along_axis(x, indices, axis)",
    "scatter scatter_": "np.put_along_axis(x, indices, values, axis)",
    "index_add index_add_ scatter_add scatter_add_": "np.add.at(x, indices, values)",
    "masked_fill masked_fill_": "np.where(mask, value, x)",
    "topk": "np.argsort(-x)[..., :k]",
    "repeat_interleave": "np.repeat(x, count, axis)",
    "clamp clamp_": "x.clip(low, high)",
    "pow": "x ** power",
    "mm bmm matmul": "x @ y",
    "eq": "x == y",
    "norm": "np.linalg.norm(x)",
    "abs exp log sqrt square sin cos tanh sign floor flip roll tril triu isnan": "np.{}(x)",
    "relu sigmoid softmax log_softmax logsumexp": "am.{}(x)",
    "dim": "x.ndim",
    "numel": "x.size",
    "float double half long int bool to type type_as": "x.astype(dtype)",
    "clone": "x.copy()",
    "data": "x.detach() to read, and x.assign(value) to write",
    "copy_ fill_ normal_ uniform_": "x.assign(value)",
    "zero_": "x.assign(0), or for a gradient x.grad = None",
    "add_ sub_ mul_ div_": "x += y and its like; for a weight, under `with am.no_grad():`",
    "requires_grad_": "x.requires_grad = True",
    "new_zeros new_ones": "np.zeros_like(x, shape=shape)",
    "grad_fn": "am.draw(x)",
    "register_hook": "x.retain_grad(), or an am.Op",
    "at": "y = x.copy(), then y[key] = value",
    "cpu cuda device contiguous block_until_ready": "nothing: leave it out",
})  # fmt: skip
OF_MODULES = table({
    "to cpu cuda": "nothing: leave it out",
    "float double half": "dtype= when each layer is built",
    "apply": "a loop over model.modules()",
    "children": "model.named_children()",
    "buffers named_buffers": "model.state_dict()",
    "requires_grad_": "p.requires_grad = False for each p in model.parameters()",
    "add_module register_parameter": "setattr(model, name, value)",
})  # fmt: skip
ARGUMENTS = table({
    "dim dims": "axis=",
    "keepdim": "keepdims=",
    "unbiased": "ddof=1",
    "inplace device": "nothing: leave it out",
})  # fmt: skip
OF_PACKAGES = {
    "autograd_mini": table({
        "tensor from_numpy as_tensor": "am.Tensor(data)",
        "cat": "np.concatenate(parts, axis)",
        "clamp": "np.clip(x, low, high)",
        "mm bmm": "x @ y",
        "randn_like rand_like": "am.randn(x.shape) or am.rand(x.shape)",
        "multinomial": "(am.rand(len(p), 1) > p.cumsum(1)[:, :-1]).sum(1)",
        "autograd": "am.gradients(output, inputs), or am.Op for a Function",
        "inference_mode set_grad_enabled": "am.no_grad()",
        "cuda device": "nothing: leave it out",
        "utils": "autograd_mini.data.batches",
        "jit": "am.compile",
        "jacfwd jacrev": "am.jacobian",
        "custom_vjp custom_jvp": "am.Op",
        "stop_gradient": "x.detach()",
        "lax": "Python's loops, np.where and x.detach()",
        "numpy": "NumPy itself",
        "random": "am.manual_seed, am.rand, am.randn, am.randint and am.randperm",
    }),
    "autograd_mini.nn": table({
        "MSELoss": "am.mse_loss(prediction, target)",
        "L1Loss": "am.l1_loss(prediction, target)",
        "HuberLoss": "am.huber_loss(prediction, target)",
        "SmoothL1Loss": "am.smooth_l1_loss(prediction, target)",
        "CrossEntropyLoss": "am.cross_entropy(logits, target)",
        "NLLLoss": "am.nll_loss(log_probs, target)",
        "BCELoss BCEWithLogitsLoss": "am.binary_cross_entropy_with_logits(logits, target)",
        "KLDivLoss": "am.kl_div(log_probs, target)",
        "functional": "am.relu, am.cross_entropy and the other functions of am",
        "utils": "optim.clip_grad_norm and optim.clip_grad_value",
        "ParameterList ParameterDict": "a plain list or dict",
    }),
    "autograd_mini.nn.init": table({
        "zeros_ ones_ constant_ normal_ uniform_": "weight.assign(value)",
        "kaiming_normal_ kaiming_uniform_": "weight.assign(init.he_normal(weight.shape))",
        "xavier_normal_ xavier_uniform_": "weight.assign(init.xavier_uniform(weight.shape))",
    }),
    "autograd_mini.optim": table({"lr_scheduler": "optim.StepLR, optim.LambdaLR and so on"}),
}  # fmt: skip


class Habit:
    """An attribute that is not there, and says what is. A `__getattr__` would slow the others."""

    def __init__(self, name: str, advice: str) -> None:
        self.name, self.advice = name, advice

    def __get__(self, owner: Any, kind: Any = None) -> NoReturn:
        raise AttributeError(f"{kind.__name__} has no .{self.name}; write {self.advice}")


class AssignedHabit(Habit):
    def __set__(self, owner: Any, value: Any) -> NoReturn:
        self.__get__(owner, type(owner))


def teach(kind: type, habits: dict[str, str]) -> None:
    for name, advice in habits.items():
        setattr(kind, name, (AssignedHabit if name == "data" else Habit)(name, advice))


def missing(package: str, name: str, otherwise: str | None = None) -> AttributeError:
    advice = OF_PACKAGES[package].get(name, otherwise)
    return AttributeError(
        f"module {package!r} has no attribute {name!r}" + (f"; write {advice}" if advice else "")
    )


def for_arguments(names: Iterable[str]) -> str:
    return "".join(f"; for {name}= write {ARGUMENTS[name]}" for name in names if name in ARGUMENTS)


def teaching(function: F) -> F:
    @functools.wraps(function)
    def call(*args: Any, **options: Any) -> Any:
        if advice := for_arguments(options):
            raise TypeError(f"{function.__name__} takes NumPy's arguments{advice}")
        return function(*args, **options)

    return call  # type: ignore[return-value]
