"""Which tools may send something out of this process."""

from hemicycle.core import limits
from hemicycle.core.call import BUILT_IN_OUTSIDE, CALCULATOR, DATETIME, READ_DOCUMENT, READ_REPOSITORY
from hemicycle.core.plan import Plan
from hemicycle.core.request import BUILT_IN_PROTOCOLS, Request

# By name, since this is checked below the protocols, and none may widen it.
_ONLY: dict[str, tuple[str, ...]] = {"hypothesis": (), "poll": (), "review": (READ_REPOSITORY,)}
_WITH_EVERY_TOOL = ("debate", "fuse")
_INSIDE = (CALCULATOR, DATETIME, READ_DOCUMENT)


def may_be_pasted(text: str) -> bool:
    """Whether a text is more than the one short line that a person types."""
    return len(text) > limits.TYPED_CHARACTERS or len(text.strip().splitlines()) > 1


def has_pasted_text(request: Request) -> bool:
    own = (" ".join(texts) for texts in request.own_texts().values())
    return any(map(may_be_pasted, (request.question, request.instructions or "", *request.persona.values(), *own)))


def holds_material(plan: Plan) -> bool:
    """Whether the models will read something of the user's beyond short questions."""
    return bool(plan.attachments) or plan.pasted or has_pasted_text(plan.request)


def admits(plan: Plan, name: str) -> bool:
    """Whether a built-in tool, or an MCP server's tools, may be used.

    A model that has read a document can leak it in a query, so material closes the outside unless the user opens it.
    For a protocol that a package adds, it is always closed until then.
    """
    if plan.request.no_tools or plan.mode == "blitz":
        return False
    if plan.request.protocol in _ONLY:
        return name in _ONLY[plan.request.protocol]
    if any(tool.name == name for tool in plan.functions):
        # Whoever passed a function has opened it.
        return plan.request.protocol in _WITH_EVERY_TOOL
    if name == READ_REPOSITORY or (plan.request.protocol not in _WITH_EVERY_TOOL and name not in BUILT_IN_OUTSIDE):
        return False
    if name in _INSIDE or name in plan.allow:
        return True
    open_by_default = plan.request.protocol in BUILT_IN_PROTOCOLS and not (plan.allow or holds_material(plan))
    return not plan.private and (plan.web or open_by_default)


def closed_by_material(plan: Plan, name: str) -> bool:
    """Whether a tool is off for that reason alone, so that `web` would turn it on."""
    if plan.allow or plan.request.protocol not in BUILT_IN_PROTOCOLS:
        return False
    return not admits(plan, name) and admits(plan.model_copy(update={"web": True}), name)
