"""The roles of the protocols that have them, kept as Markdown files: a TOML header, then what the role is told."""

import tomllib
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from hemicycle.core.model_spec import Tier
from hemicycle.core.plan import Persona

AUTHORS = ("adversary", "pragmatist", "divergent", "systematist")
"""The council's roles that give an opinion. A standard question has the first two."""
ROLES = {
    "council": ("router", "empiricist", *AUTHORS, "clerk", "chair", "editor"),
    "research": ("planner", "researcher", "fact-checker", "analyst", "critic", "writer"),
}
CONCLUDING = {"council": "chair", "research": "writer"}


@dataclass(frozen=True)
class Role:
    tier: Tier
    persona: Persona


@cache
def role(protocol: str, name: str, language: str | None) -> Role:
    _, head, body = (Path(__file__).parent / protocol / "roles" / f"{name}.md").read_text(encoding="utf-8").split("+++")
    header = tomllib.loads(head)
    title = header["fr" if (language or "").partition("-")[0] == "fr" else "en"]
    persona = Persona(id=name, name=title, icon=header["icon"], description=body.strip(), brief=header["brief"])
    return Role(header["tier"], persona)
