import pytest

from autograd_mini import cli
from autograd_mini.data import downloads
from tests.training.making import STATEFUL, write_model, write_npz


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, tmp_path_factory, monkeypatch):
    """With a cache of the tests' own, and no mirror to reach should a test forget its data."""
    monkeypatch.setenv("AUTOGRAD_MINI_CACHE", str(tmp_path_factory.getbasetemp() / "cache"))
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(downloads, "MIRRORS", {})


@pytest.fixture
def data(tmp_path):
    return write_npz(tmp_path / "stripes.npz")


@pytest.fixture
def model(tmp_path):
    return write_model(tmp_path / "plain.py")


@pytest.fixture
def stateful(tmp_path):
    return write_model(tmp_path / "stateful.py", **STATEFUL)


@pytest.fixture
def no_report(monkeypatch):
    """The report takes most of a tiny run's time."""
    monkeypatch.setattr("autograd_mini.training.report.report", lambda *_: b"")


@pytest.fixture
def command(capsys):
    """Runs the command in this process, and gives what it printed."""

    def run(*arguments):
        capsys.readouterr()
        cli.main(list(map(str, arguments)))
        return capsys.readouterr().out

    return run


@pytest.fixture
def refused(command, capsys):
    """Runs a command that must fail, and gives its one line."""

    def run(*arguments):
        with pytest.raises(SystemExit) as stop:
            command(*arguments)
        (line,) = capsys.readouterr().err.splitlines()
        assert stop.value.code and line.isprintable()
        return line

    return run
