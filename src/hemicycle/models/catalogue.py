"""Turns a model's id into all that is known about it: built in, from the settings, or `provider:model`."""

import copy
import re
import tomllib
from collections.abc import Container, Iterable
from functools import cache
from pathlib import Path
from typing import Any

from hemicycle.core.data import Data, did_you_mean
from hemicycle.core.errors import Action, InputError, SettingsError
from hemicycle.core.models import (
    ROOM_TO_THINK,
    VARIABLE_IN_A_HEADER,
    Effort,
    ModelEntry,
    ModelSpec,
    Price,
    Residency,
    Served,
)
from hemicycle.core.settings import Settings, on_this_machine
from hemicycle.core.text import one_line
from hemicycle.models.keys import Keys, Lack, lack_of
from hemicycle.models.own import OwnModel
from hemicycle.models.providers import Listing, Provider, address_of, in_dollars, look_up, providers

_ID_CHARACTERS = 200
_SMALL_PARAMETERS = 4e9
_ROOM_AT = {"high": 32_000, "xhigh": 64_000, "max": 64_000}
"""Anthropic advises 64,000 tokens at its highest efforts."""
_PATIENCE_AT_HIGH_EFFORT = 900
"""Seconds. Some providers send nothing while the model thinks."""
_NOT_ON_A_SERVER = (
    "{} is a command, which a server or a worker never runs. Use it with `hemicycle ask` on this machine."
)


class _BuiltIn(ModelEntry):
    by_default: bool = True


class _Shipped(Data):
    seeing: list[str]
    only_english: list[str]
    makers: dict[str, str]
    thinking: dict[str, list[str]]
    models: dict[str, _BuiltIn]


@cache
def _shipped() -> _Shipped:
    return _Shipped.model_validate(
        tomllib.loads((Path(__file__).parent / "catalogue.toml").read_text(encoding="utf-8"))
    )


class Catalogue:
    def __init__(self, settings: Settings, keys: Keys) -> None:
        self.keys = keys
        self.settings = settings
        self.served: dict[tuple[str | None, str], tuple[float, Served]] = {}
        """What servers have said, and when, by address and name. Every copy shares it."""
        self._effort: Effort | None = None
        self._hosted = self._remote = False
        self._own_by_name: dict[str, OwnModel] = {}
        self._own_by_identity: dict[str, OwnModel] = {}

    def with_own(self, models: Iterable[OwnModel]) -> "Catalogue":
        """A copy in which these models answer to their names. Other debates keep their own models of those names."""
        wider = copy.copy(self)
        wider._own_by_name = self._own_by_name | {model.name: model for model in models}
        self._own_by_identity.update({model._spec.name: model for model in wider._own_by_name.values()})
        return wider

    def with_effort(self, effort: Effort | None) -> "Catalogue":
        """A copy in which this effort outranks the settings'."""
        other = copy.copy(self)
        other._effort = effort
        return other

    def for_a_server(self, *, local: bool) -> "Catalogue":
        """A copy without commands. They run as the user, often on a personal plan, so no caller may reach them."""
        other = copy.copy(self)
        other._hosted, other._remote = True, not local
        return other

    def own_model(self, spec: ModelSpec) -> OwnModel | None:
        """The very object that a debate began with; or, in a later process, the one of the same name."""
        return self._own_by_identity.get(spec.name) or self._own_by_name.get(spec.id)

    def is_in_process(self, model_id: str) -> bool:
        return model_id in self._own_by_name

    def ids(self) -> list[str]:
        """The user's own models, then the built-in ones, in order of preference."""
        names = [*(name for name in self.settings.models if self.is_own(name)), *_shipped().models]
        return [name for name in names if not (self._hosted and self._is_command(name))]

    def is_own(self, model_id: str) -> bool:
        return model_id in self.settings.models and model_id not in _shipped().models

    def usable_by_default(self, among: Container[str] | None = None) -> list[ModelSpec]:
        """The models that may be picked unasked and that the keys reach; built-in ones only `among` these providers."""
        built_in = {
            name
            for name, entry in _shipped().models.items()
            if entry.by_default and (among is None or entry.provider in among)
        }
        wanted = [name for name in self.ids() if self.is_own(name) or name in built_in]
        return [self.spec(name) for name in wanted if not self._is_command(name) and self._has_key(self._entry(name))]

    def spec(self, model_id: str, earlier: ModelSpec | None = None) -> ModelSpec:
        """`earlier` is the model as a debate began with it, which keeps what its server had said."""
        if model_id in self._own_by_name:
            return self._own_by_name[model_id]._spec
        if self._hosted and self._is_command(model_id):
            raise InputError(_NOT_ON_A_SERVER.format(model_id))
        entry = self._entry(model_id)
        if entry.provider is None:
            raise SettingsError(
                f"The settings give [models.{model_id}] no `provider`. Add one of: {', '.join(providers())}."
            )
        provider, name = providers()[entry.provider], entry.name or model_id
        base_url = address_of(entry.provider, entry, self.keys)
        if base_url is None and entry.provider not in ("local", "command"):
            field, variable = (
                ("region", "AWS_REGION") if provider.region_variables else ("base_url", provider.url_variable)
            )
            raise SettingsError(
                f"The model {model_id} has no address. Give it a `{field}` under [models] in the settings"
                + (f", or set {variable}." if variable else ".")
            )
        known_as, complete = entry.base_model or name, entry.price and entry.context_window
        listing = look_up(provider.price_list, known_as) if provider.price_list and not complete else Listing()
        residency = entry.residency or _residency(entry.provider, name, base_url)
        _, served = self.served.get((base_url, name), (0, Served()))
        if earlier and (earlier.base_url, earlier.name) == (base_url, name):
            served = earlier.served
        small = (provider.small or _is_small(known_as, served)) if entry.small is None else entry.small
        effort = self._effort or entry.effort or self.settings.defaults.effort
        fixed = entry.provider in ("local", "command")
        thinks, effort = (False, None) if fixed else thinking_of(known_as, served, effort, small=small)
        room = _ROOM_AT.get(effort or "", ROOM_TO_THINK) if thinks else 0 if small else provider.reasoning_tokens
        return ModelSpec(
            id=model_id,
            provider=entry.provider,
            name=name,
            display_name=entry.display_name or model_id,
            family=_family(known_as),
            maker=(entry.maker or provider.maker or maker_of(known_as)).lower(),
            base_url=base_url,
            own_address=entry.base_url is not None,
            api_key_env=entry.api_key_env,
            output=entry.output or provider.output,
            tier=entry.tier or "standard",
            residency=residency,
            context_window=entry.context_window
            or served.context_window
            or listing.context_window
            or provider.context_window,
            price=self._price(entry, provider, listing, residency),
            max_concurrency=entry.max_concurrency or provider.max_concurrency,
            reasoning_tokens=room if entry.reasoning_tokens is None else entry.reasoning_tokens,
            thinks=thinks,
            effort=effort,
            timeout=entry.timeout or max(provider.timeout, _PATIENCE_AT_HIGH_EFFORT * (effort in _ROOM_AT)),
            served=served,
            takes_images=not fixed and _sees(known_as, entry, served),
            small=small,
            only_english=bool(re.search("|".join(_shipped().only_english), known_as.lower())),
        )

    def extra_headers(self, spec: ModelSpec) -> dict[str, str]:
        """Read at each call, like the key and unlike the rest of a model, since they are never stored."""
        return {
            name: VARIABLE_IN_A_HEADER.sub(lambda found: self.keys.key(found[1]) or "", value)
            for name, value in self.own_entry(spec).extra_headers.items()
        }

    def extra_body(self, spec: ModelSpec) -> dict[str, Any]:
        entry = self.own_entry(spec)
        if spec.provider != "openrouter":
            return dict(entry.extra_body)
        given = entry.extra_body.get("provider")
        rules = self.settings.openrouter.model_dump(exclude_none=True) | (given if isinstance(given, dict) else {})
        rules |= entry.routing.model_dump(exclude_none=True) if entry.routing else {}
        return entry.extra_body | ({"provider": rules} if rules else {})

    def own_entry(self, spec: ModelSpec) -> ModelEntry:
        """What the settings say of this model."""
        entry = self.settings.models.get(spec.id)
        return entry if entry and entry.provider in (None, spec.provider) else ModelEntry()

    def lacks(self, spec: ModelSpec) -> Lack | None:
        """What must be set up before this model can be called."""
        if self._hosted and spec.provider == "command":
            return Lack("a terminal", _NOT_ON_A_SERVER.format(spec.id))
        # Where the server keeps its keys is no business of a caller's.
        place = "on the server" if self._remote else f"in the environment, or in {self.keys.file}"
        return lack_of(spec, self.own_entry(spec), self.keys, place)

    def _is_command(self, model_id: str) -> bool:
        return model_id in self.settings.models and self.settings.models[model_id].provider == "command"

    def _entry(self, model_id: str) -> ModelEntry:
        built_in, own = _shipped().models.get(model_id), self.settings.models.get(model_id)
        if built_in and own and own.provider in (None, built_in.provider):
            return built_in.model_copy(update={name: getattr(own, name) for name in own.model_fields_set})
        if entry := own or built_in:
            return entry
        provider, _, name = model_id.partition(":")
        if provider == "command":
            raise InputError(
                'A command is given only in the settings, as a model with provider = "command". Add it there.'
            )
        if provider in providers() and name.strip() and model_id.isprintable() and len(model_id) <= _ID_CHARACTERS:
            same = (e for e in _shipped().models.values() if (e.provider, e.name) == (provider, name))
            return next(same, None) or ModelEntry.model_validate({"provider": provider, "name": name})
        by_name = [known for known, entry in _shipped().models.items() if entry.name == model_id]
        hint = f" Did you mean {by_name[0]}?" if by_name else did_you_mean(model_id[:80], self.ids())
        raise InputError(
            f"There is no model {one_line(model_id, 80)!r}.{hint} ",
            Action("models"),
            " lists them; any other is written provider:model, as in ollama:llama3.2.",
        )

    def _has_key(self, entry: ModelEntry) -> bool:
        provider = providers().get(entry.provider or "")
        if entry.api_key_env:
            return self.keys.key(entry.api_key_env) is not None
        return provider is None or not provider.needs_key or any(map(self.keys.key, provider.key_variables))

    def _price(self, entry: ModelEntry, provider: Provider, listing: Listing, residency: Residency) -> Price | None:
        if given := entry.price or provider.price:
            return in_dollars(given, self.settings.currency)
        return Price(input=0, output=0) if entry.provider == "ollama" and residency == "local" else listing.price


def maker_of(name: str) -> str:
    """A model of no known family is taken for its own maker, or its gateway prefix's."""
    return _family(name) or re.split("[/:]", name)[0] or name


def _family(name: str) -> str | None:
    return next((maker for maker, pattern in _shipped().makers.items() if re.search(pattern, name.lower())), None)


def _residency(provider_name: str, name: str, base_url: str | None) -> Residency:
    # Ollama forwards models tagged "cloud" to its own servers.
    if provider_name == "ollama" and on_this_machine(base_url or "") and not name.endswith("cloud"):
        return "local"
    return providers()[provider_name].residency


def _is_small(name: str, served: Served) -> bool:
    """As in llama3.2:3b or SmolLM2-360M. "1m" is a window, and "8x7b" or "a3b" a part of a larger model."""
    sizes = [
        float(number) * (1e9 if unit == "b" else 1e6)
        for number, unit in re.findall(r"(?<![a-z\d.])(\d+(?:\.\d+)?)([bm])(?![a-z\d])", name.lower())
        if unit == "b" or float(number) >= 50
    ]
    return (served.parameters or max(sizes, default=_SMALL_PARAMETERS)) < _SMALL_PARAMETERS


def _sees(name: str, entry: ModelEntry, served: Served) -> bool:
    by_name = bool(re.search("|".join(_shipped().seeing), name.lower()))
    return next(said for said in (entry.images, served.takes_images, by_name) if said is not None)


def thinking_of(name: str, served: Served, effort: Effort | None, *, small: bool) -> tuple[bool, Effort | None]:
    """Whether it will reason, and the effort to ask of it."""
    never, usually = (re.search("|".join(_shipped().thinking[kind]), name.lower()) for kind in ("never", "by_default"))
    if served.thinks is False or (never and not served.thinks):
        return False, None
    if effort is None and small and served.thinks:
        # Its short prompt has it work the answer out in the reply.
        effort = "none"
    return (bool(served.thinks or usually) if effort is None else effort != "none"), effort
