#!/usr/bin/env python3
"""The `tenfold` that pip puts on the path. It becomes the command, which lies in the package.

The command needs a library beside it, and only Python knows where the package was installed. This
is no entry point of the package, since importing that would take longer than most commands.
"""

import os
import signal
import sys
from importlib.util import find_spec

package = find_spec("tenfold")
if package is None or package.origin is None:
    sys.exit(f"tenfold: its package is not installed for {sys.executable}")
# Python ignores this signal, and the command would inherit that.
signal.signal(signal.SIGPIPE, signal.SIG_DFL)
os.environ["TENFOLD_PYTHON"] = sys.executable
os.execv(package.origin.removesuffix("__init__.py") + "tenfold", sys.argv)
