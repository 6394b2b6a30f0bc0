"""The first paper: users who pick among satellites, relays and cells in each slot."""
