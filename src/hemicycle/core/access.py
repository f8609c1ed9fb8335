"""Who may use a server, and for what."""

import re
from datetime import datetime
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, ConfigDict, Field, ValidationError

from hemicycle.core.data import Amount, Data, first_problem, now
from hemicycle.core.errors import ForbiddenError, InputError
from hemicycle.core.request import split_names

Permission = Literal["read", "write", "admin"]
PERMISSIONS: tuple[Permission, ...] = ("read", "write", "admin")
"""Each includes those before it."""
HASH_PREFIX_CHARACTERS = 12
LINK_DAYS = 30
LINKS_PATH = "/shared/"
ADMIN_NAME = "admin"
"""The owner of the bootstrap key's debates."""


def hash_prefix_of(given: str, what: str) -> str:
    """The value stays out of the message and of any address, since it may be the secret itself."""
    if not re.fullmatch(r"[0-9a-f]{8,64}", wanted := given.strip().lower()):
        name = "hash" if what == "token" else "id"
        raise InputError(f"Give 8 characters or more of the {what}'s {name}, which `hemicycle {what} list` shows.")
    return wanted


def _one_plain_line(text: str) -> str:
    if not text.isprintable() or not text.strip():
        raise ValueError("should be one line of printable text")
    return text.strip()


Line = Annotated[str, Field(min_length=1, max_length=200), AfterValidator(_one_plain_line)]


class Checked(Data):
    model_config = ConfigDict(extra="forbid")

    @classmethod
    def checked(cls, **values: Any) -> Self:
        try:
            return cls.model_validate(values)
        except ValidationError as error:
            raise InputError(f"The {cls.__name__.removesuffix('Request').lower()}'s {first_problem(error)}.") from None


class TokenRequest(Checked):
    client_name: Line
    """The owner of the debates that the token creates. Tokens with one name share their debates and their budget."""
    permissions: Annotated[list[Permission], Field(min_length=1, max_length=10), BeforeValidator(split_names)] = [
        "read",
        "write",
    ]
    email: Annotated[Line | None, BeforeValidator(lambda given: given or None)] = None
    expires_in_days: Annotated[int, Field(ge=0, le=36_500)] = 90
    """0 is never."""
    monthly_budget_usd: Amount | Literal["unlimited"] | None = None
    """A new budget for its owner. Without it they keep the one that they have."""


class Token(Data):
    """What is kept of a token: never the token itself."""

    client_name: str
    permissions: list[Permission]
    email: str | None = None
    hash_prefix: str
    created_at: datetime
    expires_at: datetime | None = None
    revoked: bool = False
    monthly_budget_usd: float | None = None
    """Its owner's."""

    @property
    def expired(self) -> bool:
        return self.expires_at is not None and self.expires_at <= now()

    @property
    def works(self) -> bool:
        return not (self.revoked or self.expired)


class NewToken(Token):
    raw_token: str = Field(repr=False)
    hash: str


class Owner(Data):
    """The person or team that debates, tokens and a monthly budget belong to. Created with their first token."""

    name: str
    monthly_budget_usd: float | None
    spent_this_month_usd: float
    """As the budget counts it: a call that was cut counts at its worst."""
    tokens: int
    """Those that work."""


class BudgetRequest(Checked):
    name: Line
    monthly_budget_usd: Annotated[float, Field(ge=0, le=1e9, allow_inf_nan=False)] | None
    """Null removes the budget. 0 leaves only the models that are free."""


class LinkRequest(Checked):
    expires_in_days: Annotated[int, Field(ge=0, le=36_500)] = LINK_DAYS
    """0 is never."""
    transcript: bool = False
    """Whether it shows every turn, after the report."""


class Link(Data):
    """What is kept of a read-only link: never its address."""

    id: str
    debate_id: str
    question: str
    created_by: str
    created_at: datetime
    expires_at: datetime | None
    transcript: bool


class NewLink(Link):
    path: str = Field(repr=False)
    """On the server. It is given only this once."""


class Caller(Data):
    auth_type: Literal["bootstrap", "token", "local"]
    client_name: str
    permissions: list[Permission]
    email: str | None = None
    hash_prefix: str | None = None

    @property
    def owner(self) -> str | None:
        """Of the debates that it creates."""
        return self.client_name or None

    @property
    def sees_only(self) -> str | None:
        """The one owner whose debates it sees, if it does not see all."""
        return None if self.may("admin") else self.client_name

    def may(self, permission: Permission) -> bool:
        return any(PERMISSIONS.index(held) >= PERMISSIONS.index(permission) for held in self.permissions)

    def require(self, permission: Permission) -> None:
        if not self.may(permission):
            raise ForbiddenError(f"This needs the `{permission}` permission. Ask an admin for a token that has it.")


LOCAL_CALLER = Caller(auth_type="local", client_name="local", permissions=["admin"])
"""Whoever can read the home folder needs no token."""
HOME_USER = Caller(auth_type="local", client_name="", permissions=["admin"])
"""The same person at the command line or in Python, whose debates have no owner."""
