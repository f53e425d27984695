"""`python -m imagelint`."""

import sys

from imagelint.cli import main

if __name__ == "__main__":
    sys.exit(main())
