"""From a day's results to a coordinator's answers and a pilot's files."""
