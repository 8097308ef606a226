"""A recipe says what to train and how; a model is a file that declares one."""

import importlib
import pkgutil
import sys
import traceback
import types
import zlib
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from autograd_mini import nn, optim
from autograd_mini.core.tensor import Tensor
from autograd_mini.disk import PathLike
from autograd_mini.ops.neural.losses import cross_entropy

from . import trust
from .record import RunError

BUILT_IN = "autograd_mini.models"
USERS = "autograd_mini_model_"  # how the module of a user's file is named


@dataclass(frozen=True, kw_only=True)
class Recipe:
    """All that is particular to one model. It holds no loop and no gradient code."""

    # From (channels, height, width) and the number of classes. The network takes float32 batches
    # of that shape in [0, 1], and gives a score for each class. For a table it is (features,).
    network: Callable[[tuple[int, ...], int], nn.Module]
    optimizer: Callable[[list[nn.Parameter]], optim.Optimizer]
    batch_size: int
    epochs: int
    dataset: str | None = None  # what to download when no data is given
    loss: Callable[[Tensor, Tensor], Tensor] = cross_entropy  # the mean, from scores and labels
    clip: Callable[[list[nn.Parameter]], Any] | None = None
    schedule: Callable[[optim.Optimizer, int], optim.Schedule] | None = None  # gets all steps
    augment: nn.Module | None = None  # applied to training batches only
    table: bool = False  # whether it takes the rows of a table, and not images

    def __post_init__(self) -> None:
        if isinstance(self.network, nn.Module) or not callable(self.network):
            raise TypeError("a recipe's network is a function of (image_shape, classes)")


class Model(NamedTuple):
    """A recipe and where it came from. One made in Python has no source."""

    name: str
    recipe: Recipe
    source: bytes | None = None
    built_in: bool = False
    summary: str = ""

    @property
    def checksum(self) -> int | None:
        return None if self.source is None else zlib.crc32(self.source)


def model_names() -> list[str]:
    folder = importlib.import_module(BUILT_IN).__path__
    return sorted(found.name for found in pkgutil.iter_modules(folder))


def load_model(model: PathLike | Recipe, trusted: bool = True) -> Model:
    """The model of that name or in that file. Unless `trusted`, this user must have trained it."""
    if isinstance(model, Recipe):
        package, _, name = getattr(model.network, "__module__", "").rpartition(".")
        if package != BUILT_IN:
            return Model("model", model)
        shipped = load_model(name)
        return shipped if shipped.recipe is model else Model(name, model, built_in=True)

    built_in = model in model_names()
    if built_in:
        module = importlib.import_module(f"{BUILT_IN}.{model}")
        source = Path(str(module.__file__)).read_bytes()
    elif Path(model).is_file():
        source = Path(model).read_bytes()  # once, so that what is checked is what runs
        if not (trusted or trust.was_trained_here(source)):
            cause = (
                "is Python code that you have not trained here, and opening the run would run it"
            )
            raise RunError(f"{model} {cause}. Read it, and then pass --trust (trust=True)")
        module = _execute(Path(model), source)
    else:
        raise RunError(f"{model} is no file, and no model; those are {', '.join(model_names())}")
    recipe, file = getattr(module, "recipe", None), Path(str(module.__file__))
    if not isinstance(recipe, Recipe):
        raise RunError(f"{file} declares no `recipe = Recipe(...)`")
    summary = (module.__doc__ or "").strip().partition("\n")[0]
    return Model(file.stem, recipe, source, built_in, summary)


def _execute(file: Path, source: bytes) -> types.ModuleType:
    module = types.ModuleType(f"{USERS}{zlib.crc32(source):x}")
    module.__file__ = str(file)
    try:
        code = compile(source, file, "exec")
    except (SyntaxError, ValueError) as error:
        raise RunError(f"{file} is not valid Python: {error}") from None
    sys.modules[module.__name__] = module  # dataclasses look their module up
    exec(code, vars(module))
    return module


def users_model_file() -> str | None:
    """The model file of a user's that this process ran last."""
    files = [module.__file__ for name, module in sys.modules.items() if name.startswith(USERS)]
    return files[-1] if files else None


def place_in_model(error: BaseException) -> str | None:
    """The innermost line of a user's model file that an error passed through."""
    places = [
        f"{frame.f_code.co_filename}, line {line}"
        for frame, line in traceback.walk_tb(error.__traceback__)
        if frame.f_globals.get("__name__", "").startswith(USERS)
    ]
    return places[-1] if places else None
