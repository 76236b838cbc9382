"""The command line. Installed, the same program is `whodrove`."""

import sys

from pipeline.cli import main

if __name__ == "__main__":
    sys.exit(main())
