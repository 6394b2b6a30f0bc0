"""The built-in routers, under their names."""

from desim.messages.classic import Direct, Epidemic, Prophet, SprayAndWait
from desim.messages.learning import LearningRouter
from desim.messages.routes import ContactGraph, ShortestPath
from desim.models.policies.base import Policy


def routers(copies: int = 8) -> dict[str, Policy]:
    """All of them. Those that limit a message's copies make this many."""
    return {
        "direct": Direct(),
        "shortest_path": ShortestPath(),
        "epidemic": Epidemic(),
        "spray_and_wait": SprayAndWait(copies),
        "prophet": Prophet(),
        "contact_graph": ContactGraph(),
        "learning": LearningRouter(copies),
    }
