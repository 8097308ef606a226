"""The one cache folder, and the one way to write a file."""

import os
import threading
from pathlib import Path

PathLike = str | os.PathLike[str]


def cache_folder() -> Path:
    import platformdirs

    chosen = os.environ.get("AUTOGRAD_MINI_CACHE") or platformdirs.user_cache_dir("autograd-mini")
    return Path(chosen).expanduser()


def write_atomically(path: PathLike, content: bytes, durable: bool = True) -> None:
    """Leave the old file or the whole new one. A `durable` one also outlives a loss of power."""
    target = Path(path)
    partial = target.with_name(f".{target.name}.{os.getpid()}.{threading.get_ident()}.partial")
    try:
        with partial.open("wb") as file:
            file.write(content)
            if durable:
                file.flush()
                os.fsync(file.fileno())
        partial.replace(target)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(target)) from None
    finally:
        partial.unlink(missing_ok=True)
