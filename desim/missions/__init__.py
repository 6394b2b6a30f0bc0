"""The second paper: UAVs that visit clusters of survivors, and their stations."""
