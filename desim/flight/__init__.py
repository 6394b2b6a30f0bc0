"""How drones fly: the graph, their power, the airspace, and keeping apart."""
