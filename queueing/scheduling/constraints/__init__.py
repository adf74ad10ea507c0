"""Rules besides quota that can keep a workload from starting. `base` has the interface, and `registry` lists them."""
