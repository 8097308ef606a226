"""What a run knows about itself. This is the content of metrics.json."""

import json
import math
from dataclasses import asdict, dataclass, field
from typing import Any, Literal

from autograd_mini.data.columns import Column, Schema

FORMAT = 2


class RunError(ValueError):
    """A run cannot start, go on or be opened. The message says why in one line."""


@dataclass
class Settings:
    """The choices that shape a run's result. None stands for the recipe's own, or for off."""

    epochs: int
    batch_size: int
    lr: float | None = None
    seed: int = 0
    validation: float | None = None
    patience: int | None = None

    def __post_init__(self) -> None:
        for name, least in {"epochs": 1, "batch_size": 1, "seed": 0, "patience": 1}.items():
            value = getattr(self, name)
            if value is not None and not (isinstance(value, int) and value >= least):
                raise RunError(f"{option(name)} takes a whole number from {least} up, not {value}")
        if self.lr is not None and not 0 < self.lr < math.inf:
            raise RunError(f"--lr takes a number above 0, not {self.lr}")
        if self.validation is not None and not 0 < self.validation < 1:
            raise RunError(f"--validation takes a fraction, such as 0.1, not {self.validation}")
        if self.patience and not self.validation:
            raise RunError("--patience needs --validation, since the test set picks nothing")


def option(name: str) -> str:
    return "--" + name.replace("_", "-")


@dataclass
class Source:
    """Where data came from, so that a run can load it again."""

    kind: Literal["files", "download", "sample", "python"]
    path: str | None = None
    test_path: str | None = None
    label_column: str | None = None
    image_size: int | None = None


@dataclass
class DataInfo:
    """What a run keeps of its data. Where it says images, a table has rows."""

    source: Source
    checksum: int
    image_shape: list[int]
    class_names: list[str]
    fill: float | None  # of the frame, for preparing pictures alike
    overlap: int  # test images that are also training images
    train_images: int
    test_images: int
    notes: list[str]
    label_names: list[str] = field(default_factory=list)  # the classes as the data names them
    scale: int = 255  # the pixel value that is white
    are_pictures: bool = False
    schema: Schema | None = None
    verbatim: bool = False  # it takes its files' numbers as they lie, as every run of format 1 did

    @property
    def noun(self) -> str:
        return "row" if self.schema else "image"

    @staticmethod
    def from_dict(fields: dict[str, Any]) -> "DataInfo":
        if schema := fields.get("schema"):
            columns = [Column(**column) for column in schema["columns"]]
            fields["schema"] = Schema(columns, Column(**schema["label"]), schema["width"])
        fields["source"] = Source(**fields["source"])
        return DataInfo(**fields)


@dataclass
class Epoch:
    epoch: int
    train_loss: float
    train_accuracy: float
    test_loss: float
    test_accuracy: float
    seconds: float
    lr: float  # at its last step
    gradient_norms: dict[str, float]
    validation_loss: float | None = None
    validation_accuracy: float | None = None


@dataclass
class Record:
    model: str
    built_in: bool
    model_checksum: int | None
    settings: Settings
    data: DataInfo
    eager: bool  # by choice, or for want of llvmlite
    compiled: bool  # whether the step really ran as kernels
    threads: int = 1
    ranks: int = 1
    initial_gradient_norms: dict[str, float] = field(default_factory=dict)
    kept_epoch: int = 0  # whose weights are in model.safetensors
    epochs: list[Epoch] = field(default_factory=list)

    @property
    def kept(self) -> Epoch:
        return self.epochs[self.kept_epoch - 1]

    @property
    def stopped_early(self) -> bool:
        patience = self.settings.patience
        return patience is not None and len(self.epochs) - self.kept_epoch >= patience

    @property
    def finished(self) -> bool:
        return self.stopped_early or len(self.epochs) >= self.settings.epochs

    def to_json(self) -> str:
        # JSON has no NaN and no infinity, so they pass through the parser to become null.
        text = json.dumps({"format": FORMAT, **vars(self)}, default=vars)
        return json.dumps(json.loads(text, parse_constant=lambda _: None), indent=1)

    @staticmethod
    def from_json(text: str | bytes, file: object) -> "Record":
        try:
            fields: dict[str, Any] = json.loads(text)
            if (version := fields.pop("format")) in (1, FORMAT):
                fields["data"] = DataInfo.from_dict({"verbatim": version == 1} | fields["data"])
                fields["settings"] = Settings(**fields["settings"])
                fields["epochs"] = [Epoch(**epoch) for epoch in fields["epochs"]]
                return Record(**fields)
        except (ValueError, TypeError, KeyError, AttributeError) as error:
            raise RunError(f"{file} is damaged, or is not from a run: {error!r}") from None
        raise RunError(f"{file} has format {version!r}; upgrade autograd_mini to open it")

    def change_settings(self, wanted: dict[str, Any], scheduled: bool) -> None:
        """On resuming, only the number of epochs may change, and not under a schedule."""
        for name, value in wanted.items():
            old = getattr(self.settings, name)
            if value != old and (name != "epochs" or scheduled or value < len(self.epochs)):
                had = f"no {option(name)}" if old is None else f"{option(name)} {old}"
                raise RunError(f"this run began with {had}, and cannot resume with {value}")
        self.settings = Settings(**asdict(self.settings) | wanted)
