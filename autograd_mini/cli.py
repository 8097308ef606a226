"""The `autograd-mini` command."""

import atexit
import csv
import gc
import io
import sys
from pathlib import Path
from typing import Annotated, Any, TextIO

import typer
from typer import Argument, Option

import autograd_mini as am
from autograd_mini import compiler, training
from autograd_mini.data import Split
from autograd_mini.data.wording import printable
from autograd_mini.training import RunError, console, metrics, mpi, sources
from autograd_mini.training.console import say
from autograd_mini.training.folder import CHECKPOINT, REPORT, RUN_FILES, default_folder
from autograd_mini.training.inputs import encoded_split
from autograd_mini.training.recipe import load_model, model_names, place_in_model, users_model_file
from autograd_mini.training.record import Source
from autograd_mini.training.wording import spreadsheet_text

app = typer.Typer(
    help="Train, check and draw small neural networks. Start with `autograd-mini demo`.",
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)

Model = Annotated[str, Argument(metavar="MODEL", help="A name from `models`, or a recipe's file.")]
RunFolder = Annotated[Path, Argument(metavar="RUN", help="A folder that `train` wrote.")]
Out = Annotated[Path | None, Option(metavar="RUN", help="The run folder; by default in runs/.")]
Data = Annotated[
    Path | None,
    Option(
        metavar="PATH", help="A CSV, IDX or npz file, or a folder of such files or of pictures."
    ),
]
Trust = Annotated[bool, Option("--trust", help="Run the model.py of a run that you did not train.")]
LabelColumn = Annotated[
    str | None, Option(help="A CSV's label column: first, last, none, a name or a number.")
]


@app.command()
def demo(out: Out = None) -> None:
    """Train on a shipped sample, check the gradients, and draw."""
    from autograd_mini.training.demo import demo

    if mpi.size() > 1:
        raise RunError("the demo is for one process; start `train` under mpiexec")
    demo(out or default_folder("demo", resume=False))


@app.command()
def models() -> None:
    """List the models that ship with the package."""
    say(f"{'MODEL':18}{'data':15}{'epochs':>6}  description")
    for name in model_names():
        model = load_model(name)
        data = "your table" if model.recipe.table else model.recipe.dataset
        say(f"{name:18}{data!s:15}{model.recipe.epochs:6}  {model.summary}")


@app.command()
def train(
    model: Model,
    data: Data = None,
    test_data: Annotated[
        Path | None, Option(metavar="PATH", help="Test data that lies apart from --data.")
    ] = None,
    label_column: LabelColumn = None,
    image_size: Annotated[
        int | None, Option(help="The longer side that pictures get; by default at most 64.")
    ] = None,
    class_names: Annotated[str | None, Option(help="Names in order, with commas between.")] = None,
    out: Out = None,
    resume: Annotated[bool, Option("--resume", help="Go on from the run's checkpoint.")] = False,
    epochs: Annotated[int | None, Option(help="Passes over the training data.")] = None,
    batch_size: Annotated[int | None, Option(help="Samples in a step, over all ranks.")] = None,
    lr: Annotated[
        float | None, Option("--lr", "--learning-rate", help="The rate, or its schedule's peak.")
    ] = None,
    seed: Annotated[
        int | None, Option(help="For weights, order and dropout; 0 by default.")
    ] = None,
    validation: Annotated[
        float | None, Option(help="The fraction to hold out, which picks the best epoch.")
    ] = None,
    patience: Annotated[
        int | None, Option(help="Stop after so many epochs with no better validation.")
    ] = None,
    eager: Annotated[bool, Option("--eager", help="Do not compile the step.")] = False,
    threads: Annotated[int | None, Option(help="For each process; by default its cores.")] = None,
) -> None:
    """Train a model. Without --data, its data set is downloaded."""
    folder = out or default_folder(Path(model).stem, resume)
    is_speaker = mpi.rank() == 0
    if is_speaker and not eager and not compiler.is_available():
        say('llvmlite is missing, so the step runs eagerly. To compile it: pip install ".[fast]"')
    try:
        with console.display() as watcher:
            run = training.train(
                model,
                data,
                test_data=test_data,
                label_column=label_column,
                image_size=image_size,
                class_names=None if class_names is None else _names(class_names),
                out=folder,
                resume=resume,
                eager=eager,
                threads=threads,
                watcher=watcher,
                epochs=epochs,
                batch_size=batch_size,
                lr=lr,
                seed=seed,
                validation=validation,
                patience=patience,
            )
    except KeyboardInterrupt:
        hint = f"; go on with --out {folder} --resume" * (folder / CHECKPOINT).exists()
        mpi.fail(printable(f"Interrupted{hint}"), 130)
    if is_speaker:
        console.show_result(run)
        say(f"The run is in {folder}; open {folder / REPORT}")


def _names(listed: str) -> list[str]:
    return [name.strip() for name in listed.split(",")]


@app.command()
def evaluate(
    run: RunFolder, data: Data = None, label_column: LabelColumn = None, trust: Trust = False
) -> None:
    """Print a run's accuracy by class. Without --data, on its own test data."""
    opened = training.open_run(run, trust=trust)
    console.show_evaluation(opened.evaluate(data, label_column), opened.record.data)


@app.command()
def predict(
    run: RunFolder,
    files: Annotated[
        list[Path], Argument(metavar="FILE...", help="CSV, IDX or npz files, pictures or folders.")
    ],
    output: Annotated[
        Path | None, Option("--output", "-o", help="A file to write, in place of the screen.")
    ] = None,
    label_column: LabelColumn = None,
    trust: Trust = False,
) -> None:
    """Classify images or rows. The CSV has file, image or row, class, name and probability."""
    opened, text = training.open_run(run, trust=trust), io.StringIO()
    if output and output.name in RUN_FILES and (output.parent / CHECKPOINT).exists():
        raise RunError(f"{output} belongs to a run; choose another --output")
    names = [spreadsheet_text(name) for name in opened.record.data.class_names]
    table = csv.writer(text, lineterminator="\n")
    table.writerow(["file", opened.record.data.noun, "class", "name", "probability"])
    for file in files:
        found = opened.contents(file, label_column)
        if output and output.exists() and any(map(output.samefile, found.files or [file])):
            raise RunError(f"{output} is also an input; choose another --output")
        for note in found.notes:
            print(printable(note), file=sys.stderr)
        chances = opened.predict(found.images)
        for row, best in enumerate(chances.argmax(axis=1)):
            path, number = (found.files[row], 1) if found.files else (file, row + 1)
            answer = [best, names[best], f"{chances[row, best]:.6f}"]
            table.writerow([spreadsheet_text(str(path)), number, *answer])
    if output:
        output.write_text(text.getvalue(), "utf-8")
    else:
        _reconfigure(sys.stdout, encoding="utf-8")  # a redirected table must lose no name
        sys.stdout.write(text.getvalue())


@app.command()
def draw(
    model: Model,
    output: Annotated[Path, Option("--output", "-o", help="An svg, png, pdf, dot or html file.")],
    depth: Annotated[int | None, Option(help="How many levels of modules to open.")] = None,
    data: Data = None,
    label_column: LabelColumn = None,
) -> None:
    """Draw an untrained model's loss graph, with its gradients."""
    metrics.draw_loss(*_untrained(model, data, label_column), depth).save(output)
    say(f"Drew {output}")


@app.command()
def gradcheck(model: Model, data: Data = None, label_column: LabelColumn = None) -> None:
    """Check a model's gradients against finite differences."""
    try:
        print(metrics.check_gradients(*_untrained(model, data, label_column)))
    except am.GradcheckError as error:
        print(error)
        raise RunError(f"the gradients of {model} are wrong") from None


def _untrained(
    model: str, data: Path | None, label_column: str | None
) -> tuple[training.Recipe, am.nn.Module, Split]:
    recipe = load_model(model).recipe
    source = sources.source_of(data or Source("sample"), label_column=label_column)
    dataset = sources.load(source, recipe)
    info = sources.describe(dataset, source, recipe)
    am.manual_seed(0)
    return recipe, metrics.build_network(recipe, info), encoded_split(info, dataset.train)


def _reconfigure(stream: TextIO, **options: Any) -> None:
    if isinstance(stream, io.TextIOWrapper):
        stream.reconfigure(**options)


def main(arguments: list[str] | None = None) -> None:
    """Run the command. What a user can mend ends in one line, and only a bug in a traceback."""
    if arguments is None:
        arguments = sys.argv[1:]
        atexit.register(gc.freeze)  # spares the exit a tenth of a second of collecting garbage
    _reconfigure(sys.stdout, errors="backslashreplace")  # its encoding may lack a name's letters
    try:
        status = app(arguments or ["--help"], prog_name="autograd-mini", standalone_mode=False)
    except Exception as error:
        message, status = str(error), 1
        if hasattr(error, "format_message"):  # a usage error, whose class typer does not export
            message, status = error.format_message(), 2
        elif place := place_in_model(error):
            message = f"{place}: {type(error).__name__}: {error}"
        elif isinstance(error, OSError) and error.filename:
            message = f"{error.filename}: {error.strerror}"
        elif not isinstance(error, ValueError | OSError | ImportError | MemoryError):
            if not (file := users_model_file()):
                raise
            message = f"{file} does not work as a recipe: {type(error).__name__}: {error}"
        mpi.fail(f"error: {printable(message)}", status)
    if status:
        sys.exit(status)
