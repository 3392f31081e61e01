"""`python -m kdro_pyomo` is the `kdro` command."""

from kdro_pyomo.cli.main import main

if __name__ == "__main__":
    raise SystemExit(main())
