"""The `monobound` command."""

import signal
import sys

from monobound import _core


def main() -> int:
    # Python's own handler would wait for the command to finish.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    return _core.run(["monobound", *sys.argv[1:]])


if __name__ == "__main__":
    sys.exit(main())
