"""Runs a Python program with NumPy's and xarray's reductions sent to Tenfold."""

from __future__ import annotations

import argparse
import runpy
import sys
import types
from pathlib import Path

from tenfold._accelerate import accelerate


def run_script(path: Path) -> None:
    """Unlike under `runpy`, the script stays `__main__` for the threads that outlive its body."""
    module = sys.modules["__main__"] = types.ModuleType("__main__")
    module.__file__, sys.path[0] = str(path), str(path.parent)
    exec(compile(path.read_bytes(), path, "exec", dont_inherit=True), vars(module))


def main() -> None:
    parser = argparse.ArgumentParser("python -m tenfold", description=__doc__, allow_abbrev=False)
    parser.add_argument("--report", action="store_true", help="print what was taken, and what not")
    parser.add_argument("--threshold", type=int, help="leave arrays with fewer elements alone")
    parser.add_argument("-m", dest="is_module", action="store_true", help="the program is a module")
    parser.add_argument("program", nargs=argparse.PARSER, help="a script, and its arguments")
    arguments = parser.parse_args()
    program = arguments.program[0]
    if not arguments.is_module and not Path(program).is_file():
        parser.error(f"there is no script {program!r}; the other commands belong to `tenfold`")
    sys.argv = arguments.program
    options = {} if arguments.threshold is None else {"threshold": arguments.threshold}
    with accelerate(**options) as report:
        try:
            if arguments.is_module:
                runpy.run_module(program, run_name="__main__", alter_sys=True)
            else:
                run_script(Path(program).resolve())
        finally:
            if arguments.report:
                print(report, file=sys.stderr)


if __name__ == "__main__":
    main()
