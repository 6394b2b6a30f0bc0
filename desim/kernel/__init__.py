"""One world: a clock, its nodes and their agents, the medium, the script and the record."""
