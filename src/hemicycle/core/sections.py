"""What the sections of the settings file are made of."""

from typing import Annotated
from urllib.parse import urlsplit

from pydantic import AfterValidator, ConfigDict, Field

from hemicycle.core.data import Data

Share = Annotated[float, Field(ge=0, le=1)]
Count = Annotated[int, Field(ge=1)]
Rate = Annotated[float, Field(ge=0, allow_inf_nan=False)]
Name = Annotated[str, Field(min_length=1)]


def web_address(url: str) -> str:
    """Check a base URL. It is stored with each debate, so it may hold no secret."""
    try:
        parts = urlsplit(url.strip())
        valid = parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0
    except ValueError:
        valid = False
    if not valid or any(character.isspace() or not character.isprintable() for character in url.strip()):
        raise ValueError("should be an address such as http://127.0.0.1:8080/v1")
    if parts.username or parts.password or parts.query or parts.fragment:
        raise ValueError("should hold no user, password or query (name the key's variable in `api_key_env`)")
    return url.strip().rstrip("/")


def _variable_name(name: str) -> str:
    like_a_key = len(name) >= 20 and name != name.upper() and any(character.isdigit() for character in name)
    if like_a_key or not (name.isascii() and name.isidentifier()):
        raise ValueError("should be the name of an environment variable, such as HOUSE_KEY, and never the key itself")
    return name


Address = Annotated[str, AfterValidator(web_address)]
Variable = Annotated[str, AfterValidator(_variable_name)]


class Section(Data):
    model_config = ConfigDict(extra="forbid")
