"""Corrects a router's choice."""

from hemicycle.core.details import Route


def at_least_what_it_needs(route: Route, *, attached: bool, required: bool) -> Route:
    """A trivial question has no empiricist and one voice, so one that is delicate or needs a search is not trivial."""
    needed = route.sources_needed or route.legal or required
    raised = route.decided_by != "user" and (route.legal or route.sensitive or (needed and not attached))
    level = "standard" if raised and route.level == "trivial" else route.level
    return route.model_copy(update={"level": level, "sources_needed": needed})
