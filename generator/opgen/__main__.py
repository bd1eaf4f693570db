"""Makes `python -m opgen` the `opgen` command."""

from opgen.cli import main

if __name__ == "__main__":
    main()
