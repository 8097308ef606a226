import hashlib
import os
import socket
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from autograd_mini.data import download, downloads
from tests.data.making import refusal, write


def content(file):
    return file.encode() * 100


class Mirror(BaseHTTPRequestHandler):
    """Behaves as the first part of the path says."""

    def do_GET(self):
        self.server.requests.append(self.path)
        _, behaviour, file = self.path.split("/")
        body = b"<html>" if behaviour == "wrong" else content(file)
        self.send_response(404 if behaviour == "missing" else 200)
        self.send_header("Content-Length", str(len(body) + (behaviour == "cut")))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


@pytest.fixture(autouse=True)
def mirrors(tmp_path, monkeypatch):
    """Replaces every real mirror. Call it with behaviours; it returns the log of requests."""
    monkeypatch.setenv("AUTOGRAD_MINI_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    checksums = [hashlib.sha256(content(file)).hexdigest() for file in downloads.FILES]
    monkeypatch.setitem(downloads.SHA256, "mnist", checksums)
    with HTTPServer(("127.0.0.1", 0), Mirror) as server, socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))  # ours, and not listening
        server.requests = []

        def use(*behaviours):
            ports = {"offline": closed.getsockname()[1]}
            urls = [f"http://127.0.0.1:{ports.get(b, server.server_port)}/{b}/" for b in behaviours]
            monkeypatch.setattr(downloads, "MIRRORS", {"mnist": urls})
            return server.requests

        use("offline")
        threading.Thread(target=server.serve_forever, args=(0.005,)).start()
        yield use
        server.shutdown()


@pytest.mark.parametrize("first", ["good", "offline", "missing", "wrong", "cut"])
def test_the_second_mirror_steps_in(tmp_path, mirrors, first):
    requests = mirrors(first, "good")
    folder = download("mnist")
    assert folder == tmp_path / "cache" / "data" / "mnist"
    saved = {file.name: file.read_bytes() for file in folder.iterdir()}
    assert saved == {file: content(file) for file in downloads.FILES}
    assert len(requests) <= 5  # a mirror that failed is not asked first again


def test_a_tilde_in_the_cache_is_the_home_folder_for_all(tmp_path, monkeypatch, mirrors):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.setenv("AUTOGRAD_MINI_CACHE", "~/c")
    mirrors("good")
    assert download("mnist") == tmp_path / "home/c/data/mnist"
    code = "import autograd_mini as am; f = am.compile(lambda x: x * x + 1); "
    subprocess.run(
        [sys.executable, "-c", code + "[f(am.rand(9)) for _ in 'ab']; f.prepare()"], check=True
    )
    assert os.listdir() == ["home"] and len(os.listdir("home/c")) == 2


def test_only_what_is_missing_or_damaged_is_fetched(mirrors):
    requests = mirrors("good")
    damaged = write(download("mnist") / downloads.FILES[1], "damaged")
    download("mnist")
    assert requests[4:] == [f"/good/{damaged.name}"]
    assert damaged.read_bytes() == content(damaged.name)


def test_progress_shows_on_a_terminal(mirrors, monkeypatch, capsys):
    monkeypatch.setenv("FORCE_COLOR", "1")
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setenv("COLUMNS", "120")
    mirrors("good")
    download("mnist")
    shown = capsys.readouterr()
    assert "Downloading mnist/train-images" in shown.err
    assert "100%" in shown.err
    assert not shown.out


def test_offline_says_what_to_do(mirrors):
    mirrors("offline", "offline")
    message = refusal(download, "mnist")
    assert all(words in message for words in ("offline", "--data", "autograd-mini demo"))


def test_bad_files_are_not_kept(tmp_path, mirrors):
    mirrors("wrong", "missing")
    message = refusal(download, "mnist")
    assert "wrong checksum" in message
    assert "HTTP status 404" in message
    assert not list((tmp_path / "cache" / "data" / "mnist").iterdir())


def test_an_unknown_name_or_an_unusable_cache(tmp_path):
    assert "only mnist can be downloaded" in refusal(download, "cifar")
    write(tmp_path / "cache", "a file")
    assert "AUTOGRAD_MINI_CACHE" in refusal(download, "mnist")
