"""Tells a damaged file from a fault of the machine, or of this code."""

import errno
import traceback

import pyarrow as pa

# These raise dozens of types on bad bytes, KeyError and TypeError among them, so the type alone cannot tell.
DECODERS = ("gzip", "zipfile", "openpyxl", "pyarrow.parquet", "pyarrow._parquet")


def is_damage(error: Exception) -> bool:
    """Whether a library that decodes files raised this about the bytes that it was given."""
    if isinstance(error, MemoryError):
        return False
    if isinstance(error, OSError) and error.errno not in (None, errno.EINVAL):  # EINVAL: a seek to a wrong offset
        return False
    modules = (str(frame.f_globals.get("__name__")) for frame, _ in traceback.walk_tb(error.__traceback__))
    return isinstance(error, pa.ArrowInvalid) or any(module.startswith(DECODERS) for module in modules)
