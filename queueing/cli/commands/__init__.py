"""The subcommands of `queueing`, which `queueing.cli.main` registers. Related commands share a module."""
