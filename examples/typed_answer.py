"""Read a contract into a Python object, and see how far the models agree on each field."""

from pathlib import Path

from pydantic import BaseModel, Field

import hemicycle


class Terms(BaseModel):
    monthly_price: float = Field(description="In euros.")
    days_to_pay: int


debate = hemicycle.ask(
    "What are the terms of payment?",
    protocol="poll",
    file=Path(__file__).with_name("contract.md"),
    output_type=Terms,
    budget=1.0,
)

assert debate.verdict is not None
terms = debate.verdict.value
assert isinstance(terms, Terms)
print(f"{terms.monthly_price:.2f} euros a month, to pay within {terms.days_to_pay} days")
for name, field in debate.verdict.fields.items():
    print(f"{name}: {field.agreement:.0%} of the seats agree")
