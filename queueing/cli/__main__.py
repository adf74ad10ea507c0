"""Runs the `queueing` command as `python -m queueing.cli`, for a process that cannot count on the PATH."""

from queueing.cli.main import main

if __name__ == "__main__":
    main()
