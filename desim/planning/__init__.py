"""The planner, and what any policy of a mission is told and may order."""
