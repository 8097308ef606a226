"""The line of the user's code on whose behalf the library is running."""

import functools
import os
import sys
from types import CodeType, FrameType

import numpy as np

Site = tuple[CodeType, int]  # a function's code and an instruction in it

PACKAGE_FOLDER = os.path.dirname(os.path.dirname(__file__)) + os.sep
LIBRARY_FOLDERS = (PACKAGE_FOLDER, os.path.dirname(np.__file__) + os.sep)
RECIPES_FOLDER = PACKAGE_FOLDER + "models" + os.sep  # where an install puts them
# Files of ours that use the library as a user would, and so may be named.
applications: set[str] = set()


@functools.cache
def is_library(filename: str) -> bool:
    is_application = filename in applications or filename.startswith(RECIPES_FOLDER)
    return filename.startswith(LIBRARY_FOLDERS) and not is_application


def user_site() -> Site:
    """The innermost call outside the library. Finding its line number can wait."""
    frame: FrameType = sys._getframe(2)
    while is_library(frame.f_code.co_filename) and (outer := frame.f_back):
        frame = outer
    return frame.f_code, frame.f_lasti


def line_number(site: Site) -> int:
    code, instruction = site
    lines = (line for start, end, line in code.co_lines() if start <= instruction < end)
    return next(lines, None) or code.co_firstlineno


def describe_site(site: Site) -> str:
    """`file:line: source`, as far as the source can be found."""
    import linecache

    filename, number = site[0].co_filename, line_number(site)
    source = linecache.getline(filename, number).strip()
    return f"{filename}:{number}" + (f": {source}" if source else "")
