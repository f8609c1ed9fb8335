"""What small models need besides short prompts: a low temperature and a worked example."""

from hemicycle.core.call import Message
from hemicycle.core.plan import Plan
from hemicycle.protocols.templates import render

TEMPERATURE = 0.2


def in_french(plan: Plan) -> bool:
    return (plan.language or "").partition("-")[0] == "fr"


def example(plan: Plan) -> list[Message]:
    """A question and its reply. Small models answer in the language of the example, whatever they are told."""
    question, reply = render("debate/prompts/small_example", french=in_french(plan)).split("\n---\n")
    return [Message("user", question), Message("assistant", reply)]
