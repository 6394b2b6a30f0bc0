"""Maps, the height of the ground, and no-fly zones."""
