"""Fetching MNIST and Fashion-MNIST into the user's cache."""

from pathlib import Path
from typing import TYPE_CHECKING

from autograd_mini.disk import cache_folder

from .files import DataError, fault, progress_bars

if TYPE_CHECKING:
    from rich.progress import Progress

CLASS_NAMES: dict[str, tuple[str, ...]] = {
    "mnist": tuple("0123456789"),
    "fashion-mnist": (
        *("T-shirt/top", "Trouser", "Pullover", "Dress", "Coat"),
        *("Sandal", "Shirt", "Sneaker", "Bag", "Ankle boot"),
    ),
}
MIRRORS = {
    "mnist": (
        "https://ossci-datasets.s3.amazonaws.com/mnist/",
        "https://storage.googleapis.com/cvdf-datasets/mnist/",
    ),
    "fashion-mnist": (
        "https://storage.googleapis.com/tensorflow/tf-keras-datasets/",
        "https://raw.githubusercontent.com/zalandoresearch/fashion-mnist/master/data/fashion/",
    ),
}
FILES = (
    "train-images-idx3-ubyte.gz",
    "train-labels-idx1-ubyte.gz",
    "t10k-images-idx3-ubyte.gz",
    "t10k-labels-idx1-ubyte.gz",
)
SHA256 = {  # in the order of FILES
    "mnist": (
        "440fcabf73cc546fa21475e81ea370265605f56be210a4024d2ca8f203523609",
        "3552534a0a558bbed6aed32b30c495cca23d567ec52cac8be1a0730e8010255c",
        "8d422c7b0a1c1c79245a5bcf07fe86e33eeafee792b84584aec276f5a2dbc4e6",
        "f7ae60f92e00ec6debd23a6088c31dbd2371eca3ffa0defaefb259924204aec6",
    ),
    "fashion-mnist": (
        "3aede38d61863908ad78613f6a32ed271626dd12800ba2636569512369268a84",
        "a04f17134ac03560a47e3764e11b92fc97de4d1bfaf8ba1a3aa29af54cc90845",
        "346e55b948d973a97e58d2351dde16a484bd415d4595297633bb08f03db6a073",
        "67da17c76eaffca5446c3361aaab5c3cd6d1c2608764d35dfb1850b086bf8dd5",
    ),
}
_TIMEOUT_SECONDS = 15
_NO_CONNECTION = "no connection"
_INSTEAD = "give a folder that has the data with --data PATH, or run 'autograd-mini demo'"


def download(name: str) -> Path:
    """The cache folder that holds a data set's IDX files, fetched if missing or damaged."""
    import hashlib

    if name not in MIRRORS:
        raise fault(name, f"only {' and '.join(MIRRORS)} can be downloaded; {_INSTEAD}")
    folder = cache_folder() / "data" / name
    mirrors = list(MIRRORS[name])
    try:
        for file, checksum in zip(FILES, SHA256[name], strict=True):
            path = folder / file
            # Checked here, since importing pooch takes longer than hashing a full cache.
            if not path.exists() or hashlib.sha256(path.read_bytes()).hexdigest() != checksum:
                _fetch(path, checksum, mirrors)
    except OSError as error:
        cause = f"cannot be used as the cache ({error.strerror or error})"
        raise fault(folder, f"{cause}; set AUTOGRAD_MINI_CACHE, {_INSTEAD}") from None
    return folder


def _fetch(path: Path, checksum: str, mirrors: list[str]) -> None:
    """Try each mirror in turn. One that fails moves to the back for the files that follow."""
    import pooch
    import requests
    from rich.progress import DownloadColumn

    pooch.get_logger().setLevel("WARNING")
    failures = []
    for mirror in list(mirrors):
        try:
            with progress_bars(DownloadColumn()) as progress:
                bar = _Bar(progress, f"Downloading {path.parent.name}/{path.name}")
                downloader = pooch.HTTPDownloader(progressbar=bar, timeout=_TIMEOUT_SECONDS)
                url = mirror + path.name
                pooch.retrieve(url, checksum, path.name, path.parent, downloader=downloader)
            return
        except (requests.ConnectionError, requests.Timeout):
            failures.append((mirror, _NO_CONNECTION))
        except requests.RequestException as error:
            status = error.response.status_code if error.response is not None else None
            failures.append((mirror, f"HTTP status {status}" if status else "broken off"))
        except ValueError:
            failures.append((mirror, "wrong checksum"))
        mirrors.append(mirrors.pop(0))
    raise _failure(path, failures)


def _failure(path: Path, failures: list[tuple[str, str]]) -> DataError:
    if all(reason == _NO_CONNECTION for _, reason in failures):
        cause = "no mirror answers, so this computer seems to be offline"
    else:
        cause = ", ".join(f"{reason} from {mirror}" for mirror, reason in failures)
    return fault(path.parent.name, f"cannot download {path.name}: {cause}; {_INSTEAD}")


class _Bar:
    """A rich progress bar with the interface of tqdm's, which is what pooch drives."""

    def __init__(self, progress: "Progress", title: str) -> None:
        self.total = 0
        self._progress = progress
        self._task = progress.add_task(title, total=None)

    def update(self, size: int) -> None:
        self._progress.update(self._task, advance=size, total=self.total or None)

    def reset(self) -> None:
        self._progress.reset(self._task)

    def close(self) -> None:
        self._progress.stop_task(self._task)
