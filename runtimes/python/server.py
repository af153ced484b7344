"""The Python runtime: a generic server that Fission's load request turns into one function."""

import sys

if __name__ == "__main__":
    if sys.version_info < (3, 9):  # noqa: UP036
        sys.exit("The Python runtime needs Python 3.9 or later")

    from effission_runtime.main import main

    main()
