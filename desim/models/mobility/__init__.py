"""Position as a function of time: fixed, on a line or a circle, at random, or along a track."""
