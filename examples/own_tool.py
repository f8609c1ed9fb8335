"""Let the models call a function of yours. This needs a provider's key: the embedded models call no tools."""

import hemicycle

STOCK = {"bolts": 7, "nuts": 950}


def stock_of(item: str) -> int:
    """How many of an item are in the warehouse. The items are "bolts" and "nuts"."""
    return STOCK.get(item, 0)


debate = hemicycle.ask(
    "We need 100 bolts tomorrow. Must we order more?",
    choices=["yes", "no"],
    tools=[stock_of],
    budget=2.0,
)

assert debate.verdict is not None
print("Answer:", debate.verdict.answer)
for source in debate.sources:
    print(f"Source {source.id}: {source.address}")
