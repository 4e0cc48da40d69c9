"""The `simfer` command."""

import signal
import sys

from . import _native
from ._task import installed_command


def main() -> int:
    # Python's handler would hold Ctrl-C back until the command had ended.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    return _native.command(["simfer", *sys.argv[1:]], installed_command())


if __name__ == "__main__":
    sys.exit(main())
