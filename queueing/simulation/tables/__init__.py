"""Reads traces that are tables with a header: the output of Slurm's `sacct --parsable2`, and CSV."""
