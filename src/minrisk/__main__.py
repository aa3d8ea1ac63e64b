"""`python -m minrisk` is the `minrisk` command."""

from minrisk.cli.entry import main

if __name__ == "__main__":
    main()
