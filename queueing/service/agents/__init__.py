"""The use cases of agents: they register a node, ask for its pods, and report on those. Users read the output."""
