"""The IDX format: two zero bytes, a type code, the rank, the sizes, then big-endian values."""

import math
import struct

import numpy as np

from autograd_mini.disk import PathLike

from .arrays import Array
from .files import check_size, fault, opened
from .wording import sides

_TYPES = {0x08: ">u1", 0x09: ">i1", 0x0B: ">i2", 0x0C: ">i4", 0x0D: ">f4", 0x0E: ">f8"}
_MAX_RANK = 32
_PIECE = 2**18


def read_idx(path: PathLike) -> Array:
    """The array in an IDX file, gzipped or not: writable, in the machine's byte order."""
    with opened(path) as stream:
        magic = stream.read(4)
        if len(magic) < 4 or any(magic[:2]) or magic[2] not in _TYPES or magic[3] > _MAX_RANK:
            raise fault(path, f"byte 0: {magic.hex(' ')} is not the start of an IDX file")
        dtype, rank = np.dtype(_TYPES[magic[2]]), magic[3]
        sizes = stream.read(4 * rank)
        if len(sizes) < 4 * rank:
            raise fault(path, f"is cut off at byte {4 + len(sizes)}, inside its header")
        shape = struct.unpack(f">{rank}I", sizes)
        claim = f"its header claims {sides(shape)} values,"
        # Sizes beside a zero count too: NumPy cannot shape even an empty array that large.
        check_size(path, math.prod(filter(None, shape)) * dtype.itemsize, claim)
        claimed = math.prod(shape) * dtype.itemsize

        # The buffer grows with what the file really holds, so a false claim allocates nothing.
        data = bytearray()
        while len(data) <= claimed and (piece := stream.read(_PIECE)):
            data += piece
    if len(data) < claimed:
        raise fault(path, f"is cut off: {claim} {claimed:,} bytes, but {len(data):,} follow")
    if len(data) > claimed:
        raise fault(path, f"{claim} but more data follows at byte {4 + 4 * rank + claimed:,}")

    values = np.frombuffer(data, dtype).reshape(shape)
    if not dtype.isnative:
        values = values.byteswap(inplace=True).view(dtype.newbyteorder("="))
    return values
