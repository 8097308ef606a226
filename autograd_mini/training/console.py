"""How a run shows itself in a terminal or a log."""

import math
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from autograd_mini.data.wording import counted, printable

from .loop import Watcher
from .metrics import Evaluation
from .record import DataInfo, Record
from .run import Run
from .wording import data_summary, overlap_note, path_taken

MOST_LINES = 50  # a run of more epochs prints every second one, or every tenth
REDRAW_SECONDS = 0.2


def say(line: str = "") -> None:
    print(printable(line), flush=True)


class Display(Watcher):
    """A line for each epoch and, in a terminal, a progress bar."""

    def __init__(self, most_lines: int = MOST_LINES) -> None:
        self.bar: Any = None
        self.most_lines = most_lines
        self.redraw_at = math.inf

    def started(self, record: Record, steps_per_epoch: int) -> None:
        info, done, epochs = record.data, len(record.epochs), record.settings.epochs
        self.steps_per_epoch, self.done = steps_per_epoch, done
        say(f"{record.model}: {data_summary(info)}.")
        for note in info.notes:
            say(note)
        start = f"Resuming after epoch {done} of {epochs}" if done else counted(epochs, "epoch")
        say(f"{start}, in batches of {record.settings.batch_size}; {path_taken(record)}.")
        validation = "   val. loss  val. acc." * bool(record.settings.validation)
        say(f"epoch  train loss  train acc.   test loss  test acc.{validation}  seconds")
        if sys.stdout.isatty():
            from rich.progress import Progress

            # Drawn from the loop: a thread of its own would take a core from the step.
            self.bar = Progress(auto_refresh=False, transient=True)
            self.task = self.bar.add_task(
                "training", total=epochs * steps_per_epoch, completed=done * steps_per_epoch
            )
            self.bar.start()
            self.redraw_at = 0

    def stepped(self, step: int, loss: float) -> None:
        if time.monotonic() >= self.redraw_at:
            completed = self.done * self.steps_per_epoch + step
            self.bar.update(self.task, completed=completed, refresh=True)
            self.redraw_at = time.monotonic() + REDRAW_SECONDS

    def epoch_done(self, record: Record) -> None:
        last, self.done = record.epochs[-1], len(record.epochs)
        every = math.ceil(record.settings.epochs / self.most_lines)
        if last.epoch % every and last.epoch > 1 and not record.finished:
            return
        line = f"{last.epoch:5} {last.train_loss:11.4f} {last.train_accuracy:11.2%}"
        line += f" {last.test_loss:11.4f} {last.test_accuracy:10.2%}"
        if last.validation_loss is not None:
            line += f" {last.validation_loss:11.4f} {last.validation_accuracy:10.2%}"
        say(f"{line} {last.seconds:8.2f}")
        if record.finished:
            self.close()

    def close(self) -> None:
        if self.bar is not None:
            self.bar.stop()


@contextmanager
def display(most_lines: int = MOST_LINES) -> Iterator[Display]:
    watcher = Display(most_lines)
    try:
        yield watcher
    finally:
        watcher.close()


def show_result(run: Run) -> None:
    record, kept = run.record, run.record.kept
    if record.stopped_early:
        say(f"Stopped early: no better in {counted(len(record.epochs) - kept.epoch, 'epoch')}.")
    if kept.validation_accuracy is not None:
        say(f"Kept epoch {kept.epoch}, best in validation with {kept.validation_accuracy:.2%}.")
    overlap = overlap_note(record.data.overlap, record.data.test_images, record.data.noun)
    say(f"Test accuracy {kept.test_accuracy:.2%}. {overlap}")
    seconds = sum(epoch.seconds for epoch in record.epochs)
    say(f"Trained for {seconds:,.1f} s; {path_taken(record)}.")
    for name in run.stale_files:
        say(f"{name} is out of date, as another program has it open; close it, then --resume.")


def show_evaluation(answers: Evaluation, info: DataInfo) -> None:
    for note in answers.notes:
        say(note)
    names = [printable(name) for name in info.class_names]
    width = max(map(len, ["name", *names]))
    say(f"class  {'name':{width}}    right {info.noun + 's':>8}  accuracy")
    for number, (right, total) in enumerate(answers.by_class()):
        share = f"{right / total:.2%}" if total else "-"
        say(f"{number:5}  {names[number]:{width}} {right:8,} {total:8,} {share:>9}")
    overlap = overlap_note(answers.overlap, len(answers.split), info.noun)
    say(f"Accuracy {answers.accuracy:.2%}. {overlap}")
