"""Who has lost mobile service, who will as batteries run out, and where new cells should go."""

import desim


class Settings(desim.CoverageSettings):
    """The sites, the towers, the links and the drones. Add settings of your own here."""


def build(s: Settings) -> desim.World:
    """The day, which takes a timed script as any world does: `day.at(7200, day["uav1"].fail)`."""
    return desim.CoverageDay(s)


scenario = desim.Scenario(Settings, build, runs=1)

if __name__ == "__main__":
    desim.main(scenario)
