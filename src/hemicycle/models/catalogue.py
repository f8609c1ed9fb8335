"""Turns a model's id into all that is known about it: built in, from the settings, or `provider:model`."""

import copy
import re
import tomllib
from collections.abc import Container, Iterable
from functools import cache
from pathlib import Path
from urllib.parse import urlsplit

from hemicycle.core.data import Data
from hemicycle.core.errors import InputError, SettingsError
from hemicycle.core.model_spec import ModelSpec, Price, Residency
from hemicycle.core.network import on_this_machine
from hemicycle.core.problems import did_you_mean
from hemicycle.core.sections import web_address
from hemicycle.core.settings import ModelEntry, Settings
from hemicycle.core.text import one_line
from hemicycle.models.keys import Keys
from hemicycle.models.prices import Listing, in_dollars, look_up
from hemicycle.models.providers import Provider, providers
from hemicycle.models.scripted import ScriptedModel

_ID_CHARACTERS = 200


class _BuiltIn(ModelEntry):
    by_default: bool = True


class _Shipped(Data):
    makers: dict[str, str]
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
        self._scripted_by_name: dict[str, ScriptedModel] = {}
        self._scripted_by_identity: dict[str, ScriptedModel] = {}

    def with_scripted(self, models: Iterable[ScriptedModel]) -> "Catalogue":
        """A copy in which these models answer to their names. Other debates keep their own models of those names."""
        wider = copy.copy(self)
        wider._scripted_by_name = self._scripted_by_name | {model.name: model for model in models}
        self._scripted_by_identity.update({model._spec.name: model for model in wider._scripted_by_name.values()})
        return wider

    def scripted(self, spec: ModelSpec) -> ScriptedModel | None:
        """The very object that a debate began with; or, in a later process, the one of the same name."""
        return self._scripted_by_identity.get(spec.name) or self._scripted_by_name.get(spec.id)

    def is_scripted(self, model_id: str) -> bool:
        return model_id in self._scripted_by_name

    def ids(self) -> list[str]:
        """The user's own models, then the built-in ones, in order of preference."""
        return [*(name for name in self.settings.models if self.is_own(name)), *_shipped().models]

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
        return [self.spec(name) for name in wanted if self._has_key(self._entry(name))]

    def spec(self, model_id: str) -> ModelSpec:
        if model_id in self._scripted_by_name:
            return self._scripted_by_name[model_id]._spec
        entry = self._entry(model_id)
        if entry.provider is None:
            raise SettingsError(
                f"The settings give [models.{model_id}] no `provider`. Add one of: {', '.join(providers())}."
            )
        provider, name = providers()[entry.provider], entry.name or model_id
        base_url = self.base_url(entry.provider, entry.base_url)
        if base_url is None and entry.provider != "local":
            raise SettingsError(
                f"The model {model_id} has no address. Give it a `base_url` under [models] in the settings."
            )
        complete = entry.price and entry.context_window
        listing = look_up(provider.price_list, name) if provider.price_list and not complete else Listing()
        residency = entry.residency or _residency(entry.provider, name, base_url)
        return ModelSpec(
            id=model_id,
            provider=entry.provider,
            name=name,
            display_name=entry.display_name or model_id,
            family=_family(name),
            maker=(entry.maker or provider.maker or _maker(name)).lower(),
            base_url=base_url,
            own_address=entry.base_url is not None,
            api_key_env=entry.api_key_env,
            output=entry.output or provider.output,
            tier=entry.tier or "standard",
            residency=residency,
            context_window=entry.context_window or listing.context_window or provider.context_window,
            price=self._price(entry, provider, listing, residency),
            max_concurrency=entry.max_concurrency or provider.max_concurrency,
            reasoning_tokens=provider.reasoning_tokens if entry.reasoning_tokens is None else entry.reasoning_tokens,
            timeout=entry.timeout or provider.timeout,
            small=provider.small if entry.small is None else entry.small,
        )

    def base_url(self, provider_name: str, given: str | None = None) -> str | None:
        provider = providers()[provider_name]
        url = given or self._address(provider_name) or provider.base_url
        if url is None:
            return None
        # These two SDKs add the version themselves.
        if provider.format != "openai":
            return re.sub(r"/v1(beta)?$", "", url)
        return url if url.endswith(provider.url_suffix) else url + provider.url_suffix

    def _address(self, provider_name: str) -> str | None:
        variable = providers()[provider_name].url_variable
        url = self.keys.address(variable) if variable else None
        if url is None:
            return None
        try:
            return web_address(_ollama_url(url) if provider_name == "ollama" else url)
        except ValueError as error:
            raise SettingsError(f"The variable {variable} {error}. Correct it or unset it.") from None

    def _entry(self, model_id: str) -> ModelEntry:
        built_in, own = _shipped().models.get(model_id), self.settings.models.get(model_id)
        if built_in and own and own.provider in (None, built_in.provider):
            return built_in.model_copy(
                update=own.model_dump(exclude_none=True, exclude={"price"}) | {"price": own.price}
            )
        if entry := own or built_in:
            return entry
        provider, _, name = model_id.partition(":")
        if provider in providers() and name.strip() and model_id.isprintable() and len(model_id) <= _ID_CHARACTERS:
            same = (e for e in _shipped().models.values() if (e.provider, e.name) == (provider, name))
            return next(same, None) or ModelEntry.model_validate({"provider": provider, "name": name})
        by_name = [known for known, entry in _shipped().models.items() if entry.name == model_id]
        hint = f" Did you mean {by_name[0]}?" if by_name else did_you_mean(model_id[:80], self.ids())
        raise InputError(
            f"There is no model {one_line(model_id, 80)!r}.{hint} "
            "`hemicycle models` lists them; any other is written provider:model, as in ollama:llama3.2."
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


def _maker(name: str) -> str:
    """A model of no known family is taken for its own maker, or its gateway prefix's."""
    return _family(name) or re.split("[/:]", name)[0] or name


def _family(name: str) -> str | None:
    return next((maker for maker, pattern in _shipped().makers.items() if re.search(pattern, name.lower())), None)


def _residency(provider_name: str, name: str, base_url: str | None) -> Residency:
    # Ollama forwards models tagged "cloud" to its own servers.
    if provider_name == "ollama" and on_this_machine(base_url or "") and not name.endswith("cloud"):
        return "local"
    return providers()[provider_name].residency


def _ollama_url(host: str) -> str:
    """OLLAMA_HOST is often a bare host, a bare port, or the address that the server listens on."""
    if "://" not in host:
        host = f"http://127.0.0.1{host}" if host.startswith(":") else f"http://{host}"
        host = host if urlsplit(host).port else f"{host.rstrip('/')}:11434"
    return host.replace("//0.0.0.0", "//127.0.0.1")
