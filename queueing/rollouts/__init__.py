"""Which version of a SystemWorkload runs on each node. Pure: what is there and a time in, steps and a status out."""
