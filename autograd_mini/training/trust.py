"""Which model files this user has trained. A run folder cannot vouch for itself."""

import contextlib
import hashlib
from pathlib import Path

from autograd_mini.disk import cache_folder


def _mark(source: bytes) -> Path:
    return cache_folder() / "trained" / hashlib.sha256(source).hexdigest()


def remember(source: bytes) -> None:
    with contextlib.suppress(OSError):  # with no cache, the run trains and later needs --trust
        _mark(source).parent.mkdir(parents=True, exist_ok=True)
        _mark(source).touch()


def was_trained_here(source: bytes) -> bool:
    return _mark(source).is_file()
