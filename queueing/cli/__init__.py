"""The `queueing` command line. Commands import slow libraries only when they run, so that `--help` is quick."""
