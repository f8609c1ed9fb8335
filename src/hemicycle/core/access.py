"""Who may use a server, and for what."""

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
ADMIN_NAME = "admin"
"""The owner of the bootstrap key's debates."""


def _one_plain_line(text: str) -> str:
    if not text.isprintable() or not text.strip():
        raise ValueError("should be one line of printable text")
    return text.strip()


Line = Annotated[str, Field(min_length=1, max_length=200), AfterValidator(_one_plain_line)]


class TokenRequest(Data):
    model_config = ConfigDict(extra="forbid")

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
    """The owner's new cap. Without it they keep the one that they have, which only "unlimited" removes."""

    @classmethod
    def checked(cls, **values: Any) -> Self:
        try:
            return cls.model_validate(values)
        except ValidationError as error:
            raise InputError(f"The token's {first_problem(error)}.") from None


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
    unlimited: bool = False
    """It was made to remove its owner's monthly budget."""

    @property
    def expired(self) -> bool:
        return self.expires_at is not None and self.expires_at <= now()


class NewToken(Token):
    raw_token: str = Field(repr=False)
    hash: str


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
