import gzip
import struct
import tracemalloc

import numpy as np
import pytest

from autograd_mini.data import load_dataset, load_table, read_csv, read_idx
from tests.data.making import TYPE_CODES, assert_same, idx_bytes, refusal, write

GOOD = idx_bytes(np.arange(24, dtype=np.uint8).reshape(2, 3, 4))


@pytest.mark.parametrize("packed", [False, True])
@pytest.mark.parametrize("kind", TYPE_CODES)
def test_every_type_comes_back_native_and_writable(tmp_path, kind, packed):
    array = np.arange(-12, 12).reshape(2, 3, 4).astype(kind)
    misleading_name = "data" if packed else "data.gz"
    result = read_idx(write(tmp_path / misleading_name, idx_bytes(array), packed))
    assert_same(result, array)
    assert result.flags.writeable


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (GOOD[:-1], "cut off: its header claims 2 x 3 x 4 values, 24 bytes, but 23 follow"),
        (GOOD[:10], "cut off at byte 10, inside its header"),
        (GOOD + b"\0", "more data follows at byte 40"),
        (b"\0\0\x07\x01" + GOOD[4:], "byte 0: 00 00 07 01 is not the start of an IDX file"),
        (gzip.compress(GOOD, mtime=0)[:-9], "cut off"),
        (gzip.compress(GOOD, mtime=0)[:-8] + bytes(8), "damaged gzip"),
    ],
)
def test_damage_is_named(tmp_path, content, cause):
    message = refusal(read_idx, path := write(tmp_path / "data", content))
    assert message.startswith(f"{path}: ")
    assert cause in message


@pytest.mark.parametrize("packed", [False, True])
@pytest.mark.parametrize(("count", "cause"), [(2_000_000, "cut off"), (2**32 - 1, "limit of 4")])
def test_a_false_claim_allocates_nothing(tmp_path, count, cause, packed):
    path = write(tmp_path / "data", struct.pack(">4I", 2051, count, 28, 28) + bytes(784), packed)
    tracemalloc.start()
    try:
        assert cause in refusal(read_idx, path)
        assert tracemalloc.get_traced_memory()[1] < 2e6
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("reader", [read_idx, read_csv, load_dataset, load_table])
@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (None, "cannot be read"),
        ("", "is empty"),
        ("\n<!DOCTYPE html>\n<html>Not found</html>", "web page"),
        ("version https://git-lfs.github.com/spec/v1\noid sha256:0\nsize 9\n", "Git LFS pointer"),
        ("% OpenML's notes\n" * 900 + "\n@RELATION mnist\n@ATTRIBUTE pixel1 real\n", "ARFF"),
        (b"PAR1\x15\x04\x15\x10", "Parquet"),
        (b"PK\x03\x04" + bytes(26) + b"[Content_Types].xml", "Excel"),
        ('[{"label": 1}]', "JSON"),
        (b"\x93NUMPY\x01\x00", "npy"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_what_is_not_data_is_named(tmp_path, reader, content, cause):
    path = tmp_path / "data" if content is None else write(tmp_path / "data", content)
    assert cause in refusal(reader, path)
    if content:
        assert cause in refusal(load_dataset, tmp_path)


@pytest.mark.parametrize("reader", [read_idx, read_csv])
def test_a_folder_or_an_odd_name_gives_one_line(tmp_path, reader):
    assert "cannot be read" in refusal(reader, tmp_path)
    assert r"two\nlines" in refusal(reader, tmp_path / "two\nlines")
