"""`python -m cardiac4d`."""

import sys

from cardiac4d.cli.main import main

if __name__ == "__main__":
    sys.exit(main())
