"""Ways to make a compiled function stale. It has to follow each, or to run eagerly."""

import asyncio
import collections
import contextlib
import contextvars
import copy
import ctypes
import dataclasses
import enum
import functools
import importlib
import itertools
import json
import logging
import operator
import os
import pickle
import sys
import threading
import types
import warnings
import weakref
from pathlib import Path

import numpy as np
import pytest

import autograd_mini as am
from autograd_mini import nn
from tests.compiler.comparing import assert_same

X = am.Tensor([1.0, 2.0, 3.0])
WAYS = {}


def way(followed):
    """From a function that gives one that reads a 2, and one that changes it to a 5."""
    return lambda make: WAYS.setdefault(make.__name__, (make, followed))


class Holder:
    def __init__(self, scale=2.0):
        self.scale = scale


def setter(item, name="scale"):
    return lambda: setattr(item, name, 5.0)


@way(followed=True)
def behind_a_cache(_):
    settings = functools.cache(Holder)
    return lambda: settings().scale, lambda: setattr(settings(), "scale", 5.0)


@way(followed=True)
def a_cache_that_is_cleared_and_filled_again(_):
    source = [2.0]
    get = functools.lru_cache(4)(lambda: source[0])
    return get, lambda: (source.insert(0, 5.0), get.cache_clear(), get())


@way(followed=True)
def a_model_behind_a_cache(_):
    model = functools.cache(lambda: nn.Dropout(1.0))
    return lambda: 2 + 3 * model()(X[0]), lambda: model().eval()


@way(followed=True)
def a_cached_property(_):
    class Lazy:
        scale = functools.cached_property(lambda self: 2.0)

    lazy = Lazy()
    return lambda: lazy.scale, setter(lazy)


def package(folder, body):
    name = f"package_{len(sys.modules)}"
    (folder / name).mkdir()
    (folder / name / "config.py").write_text("scale = 2.0")
    (folder / name / "__init__.py").write_text(f"import importlib\ndef read():\n    {body}")
    sys.path.insert(0, str(folder))
    try:
        return importlib.import_module(name).read, importlib.import_module(f"{name}.config")
    finally:
        sys.path.pop(0)


@way(followed=True)
def a_relative_import(folder):
    read, config = package(folder, "from . import config; return config.scale")
    return read, setter(config)


@way(followed=True)
def a_name_that_is_imported(folder):
    read, config = package(folder, "from .config import scale; return scale")
    return read, setter(config)


@way(followed=False)
def import_module(folder):
    read, config = package(folder, "return importlib.import_module(__name__ + '.config').scale")
    return read, setter(config)


@way(followed=True)
def a_default_for_what_is_set_later(_):
    config = types.ModuleType("config")
    return lambda: getattr(config, "scale", 2.0), setter(config)


@way(followed=True)
def an_attribute_that_is_tried(_):
    config = types.SimpleNamespace(other=1)

    def read():
        try:
            return config.scale
        except AttributeError:
            return 2.0

    return read, lambda: (delattr(config, "other"), setattr(config, "scale", 5.0))


@way(followed=True)
def a_name_made_of_parts(_):
    holder, number = Holder(), 1
    holder.scale1, holder.log = 2.0, logging.getLogger()
    return lambda: getattr(holder, f"scale{number}"), setter(holder, "scale1")


@way(followed=None)
def a_polynomial(_):
    p = np.polynomial.Polynomial([2.0, 0.0])
    return lambda: p(1.0), lambda: p.coef.fill(2.5)


@way(followed=None)
def a_mask(_):
    masked = np.ma.array([2.0, 3.0], mask=[False, True])
    return lambda: masked.sum(), lambda: masked.mask.fill(False)


@way(followed=True)
def a_match(_):
    Scale = dataclasses.make_dataclass("Scale", ["factor"])
    scale = Scale(2.0)

    def read():
        match scale:
            case Scale(k):
                return k

    return read, setter(scale, "factor")


@way(followed=None)
def asdict(_):
    scale = dataclasses.make_dataclass("Scale", ["factor"])(2.0)
    return lambda: sum(dataclasses.asdict(scale).values()), setter(scale, "factor")


@way(followed=False)
def model_dump(_):
    model = pytest.importorskip("pydantic").create_model("Settings", factor=(float, 2.0))()
    return lambda: sum(model.model_dump().values()), setter(model, "factor")


@way(followed=True)
def a_field_of_pydantic(_):
    model = pytest.importorskip("pydantic").create_model("Settings", factor=(float, 2.0))()
    return lambda: model.factor, setter(model, "factor")


@way(followed=True)
def a_replaced_dict(_):
    holder = Holder()
    return lambda: holder.scale, lambda: setattr(holder, "__dict__", {"scale": 5.0})


@way(followed=True)
def a_replaced_class(_):
    first, second = (type("Kind", (), {"scale": value}) for value in (2.0, 5.0))
    item = first()
    return lambda: item.scale, lambda: setattr(item, "__class__", second)


@way(followed=True)
def replaced_bases(_):
    first, second = (type("Kind", (Holder,), {"factor": value}) for value in (2.0, 5.0))
    child = type("Child", (first,), {})
    item = child()
    return lambda: item.factor, lambda: setattr(child, "__bases__", (second,))


@way(followed=True)
def a_metaclass(_):
    meta = type("Meta", (type,), {"scale": 2.0})
    kind = meta("Kind", (), {})
    return lambda: kind.scale, setter(meta)


@way(followed=True)
def all_attributes(_):
    holder = Holder()
    return lambda: sum(vars(holder).values()) + 0 * len(holder.__dict__), setter(holder)


@way(followed=None)
def a_copy(_):
    holder = Holder()
    return lambda: max(copy.copy(holder).__dict__.values()), setter(holder)


@way(followed=True)
def a_format(_):
    holder = Holder()
    return lambda: float("{0.scale}".format(holder)), setter(holder)  # noqa: UP030, UP032


@way(followed=False)
def attrgetter(_):
    holder, get = Holder(), operator.attrgetter("scale")
    return lambda: get(holder), setter(holder)


@way(followed=False)
def getattr_as_a_value(_):
    holder = Holder()
    return functools.partial(getattr, holder, "scale"), setter(holder)


@way(followed=True)
def a_functions_attribute(_):
    def read():
        return read.scale

    read.scale = 2.0
    return read, setter(read)


@way(followed=True)
def replaced_code(_):
    def read():
        return 2.0

    return read, lambda: setattr(read, "__code__", (lambda: 5.0).__code__)


@way(followed=True)
def a_keyword_default(_):
    def read(*, scale=2.0):
        return scale

    return read, lambda: read.__kwdefaults__.update(scale=5.0)


@way(followed=True)
def a_shadowed_builtin(_):
    names = {}
    exec("def read(): return abs(-2.0)", names)
    return names["read"], lambda: names.update(abs=lambda x: 5.0)


@way(followed=True)
def an_operator(_):
    class Number(Holder):
        __array_ufunc__ = None

        @am.no_grad()
        def __radd__(self, other):
            return other + self.scale

    number = Number()
    return lambda: sum([number]), setter(number)


@way(followed=True)
def an_object_that_numpy_converts(_):
    class Number(Holder):
        def __array__(self, dtype=None, copy=None):
            return np.array(self.scale)

    number = Number()
    return lambda: np.add(number, 0), setter(number)


@way(followed=True)
def an_enum_and_a_chain_map(_):
    sizes = enum.Enum("Sizes", {"small": 2.0, "large": 5.0})
    chain = collections.ChainMap({}, {"size": sizes.small})
    return lambda: chain["size"].value, lambda: chain.update(size=sizes.large)


@way(followed=True)
def a_view_of_a_dict(_):
    table = {"scale": 2.0}
    values, proxy = table.values(), types.MappingProxyType(table)
    return lambda: min(*values, proxy["scale"]), lambda: table.update(scale=5.0)


@way(followed=True)
def a_context_manager_and_a_generator(_):
    holder = Holder()

    @contextlib.contextmanager
    def scale():
        yield holder.scale

    def read():
        with scale() as value:
            return value

    return read, setter(holder)


@way(followed=True)
def an_array_in_a_default_and_its_base(_):
    base = np.array([2.0, 0.0])
    return lambda first=base[:1]: first, lambda: base.fill(5)


@way(followed=True)
def an_array_that_is_reshaped_in_place(_):
    array = np.zeros((2, 5))
    return lambda: len(array), lambda: array.resize((5, 2))


@way(followed=True)
def an_array_that_chooses_a_branch(_):
    array = np.zeros(3)
    return lambda: 5.0 if (array * 2).any() else 2.0, lambda: array.fill(1)


@way(followed=True)
def an_array_of_objects(_):
    array = np.array([Holder()])
    return lambda: array[0].scale, setter(array[0])


@way(followed=True)
def a_record_of_an_array(_):
    array = np.array([(2.0,)], [("scale", float)])
    return lambda: array["scale"], lambda: array.fill((5.0,))


@way(followed=True)
def whether_a_tensor_is_frozen(_):
    weight = am.Tensor(1.0)
    return lambda: 5.0 if weight.requires_grad else 2.0, setter(weight, "requires_grad")


@way(followed=True)
def whether_a_tensor_has_a_gradient(_):
    weight = am.Tensor(1.0, True)
    return lambda: 2.0 if weight.grad is None else 5.0, setter(weight, "grad")


@way(followed=True)
def a_tensors_name(_):
    weight = am.Tensor(1.0, name="ab")
    return lambda: len(weight.name), lambda: setattr(weight, "name", "abcde")


@way(followed=True)
def a_view_of_a_tensor(_):
    base = am.Tensor([2.0, 0.0])
    view = base[:1]
    return lambda: view, lambda: base.fill(5)


@way(followed=True)
def a_parameter_that_is_added(_):
    layer = nn.Linear(1, 1)
    layer.note = 0
    return lambda: 3 * len(layer.parameters()) - 4, lambda: setattr(
        layer, "note", nn.Parameter(1.0)
    )


@way(followed=True)
def a_weak_reference(_):
    holder = Holder()
    reference = weakref.ref(holder)
    return lambda: reference().scale, setter(holder)


@way(followed=False)
def a_context_variable(_):
    variable = contextvars.ContextVar("scale", default=2.0)
    return variable.get, lambda: variable.set(5.0)


@way(followed=False)
def a_thread_local(_):
    local = threading.local()
    local.scale = 2.0
    return lambda: local.scale, setter(local)


@way(followed=False)
def foreign_memory(_):
    number = ctypes.c_double(2.0)
    return lambda: number.value, setter(number, "value")


@way(followed=False)
def an_endless_iterator(_):
    holder = Holder()
    numbers = (holder.scale for _ in itertools.count())
    return lambda: next(numbers), setter(holder)


@way(followed=None)
def the_environment(_):
    os.environ["SCALE_IN_A_TEST"] = "2"
    return lambda: float(os.environ["SCALE_IN_A_TEST"]), lambda: os.environ.update(
        SCALE_IN_A_TEST="5"
    )


@way(followed=False)
def another_thread(_):
    holder = Holder()
    return lambda: asyncio.run(asyncio.to_thread(lambda: holder.scale)), setter(holder)


@way(followed=False)
def evaluated_text(_):
    names = {"scale": 2.0}
    return lambda: eval("scale", names), lambda: names.update(scale=5.0)


def saved_weight(path, value):
    am.save({"weight": am.Tensor([[value]])}, path)


def loaded_weight(layer, path):
    am.load(layer, path)
    return layer.weight.detach()[0]


FILES = {
    "text": (lambda path, x: path.write_text(str(x)), lambda path: json.loads(path.read_text())),
    "loadtxt": (lambda path, x: np.savetxt(path, [x]), np.loadtxt),
    "fromfile": (lambda path, x: np.array([x]).tofile(path), np.fromfile),
    "pickle": (lambda p, x: p.write_bytes(pickle.dumps(x)), lambda p: pickle.loads(p.read_bytes())),
    "load": (saved_weight, functools.partial(loaded_weight, nn.Linear(1, 1, False, dtype=float))),
    "read_csv": (
        lambda path, x: path.write_text(f"label,a,b,c,d\n{x:.0f},0,0,0,9\n"),
        lambda path: am.data.read_csv(path)[1],
    ),
}


def in_a_file(write, read, folder):
    write(path := Path(folder, "file.csv"), 2.0)
    return lambda: read(path), lambda: write(path, 5.0)


WAYS |= {name: (functools.partial(in_a_file, *pair), False) for name, pair in FILES.items()}


@pytest.mark.parametrize("name", WAYS)
def test_a_change_is_seen_on_the_very_next_call(name, tmp_path):
    make, followed = WAYS[name]
    read, change = make(tmp_path)
    step = am.compile(lambda x: x * read())
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", am.CompileWarning)
        assert_same([step(X) for _ in range(5)], [X * 2] * 5)
        was_compiled = step.is_compiled
        change()
        assert_same([step(X) for _ in range(4)], [X * 5] * 4)
    reasons = [str(each.message) for each in caught if each.category is am.CompileWarning]
    assert was_compiled == step.is_compiled == (not reasons), reasons
    assert followed in (was_compiled, None), reasons
    assert all("test_hidden_state.py" in text or "__init__.py" in text for text in reasons)
    assert all("; " in text for text in reasons)
