"""Where a provider is reached, however its address was typed."""

import re
from urllib.parse import parse_qs, urlsplit

from hemicycle.core.errors import SettingsError
from hemicycle.core.model_settings import ModelEntry
from hemicycle.core.sections import web_address
from hemicycle.models.keys import Keys
from hemicycle.models.providers import providers

_ENDPOINT = re.compile(r"/(chat/completions|completions|responses|messages)$")


def base_url(provider_name: str, entry: ModelEntry, keys: Keys) -> str | None:
    provider = providers()[provider_name]
    url = entry.base_url or _from_variable(provider_name, keys) or provider.base_url
    if url and "{region}" in url:
        where = region(provider_name, entry, keys)
        url = where and url.replace("{region}", where).replace("//global-", "//")
    if url is None:
        return None
    url = _ENDPOINT.sub("", url)
    if provider_name == "azure":
        resource = re.sub(r"(/openai(/.*)?|/models|/v1)$", "", url)
        return resource if api_version(entry, keys) and not url.endswith("/v1") else f"{resource}/openai/v1"
    # The other SDKs add the version themselves.
    if provider.format != "openai":
        return re.sub(r"/v1(beta1?)?$", "", url)
    return url if url.endswith("/v1") else url + provider.url_suffix


def region(provider_name: str, entry: ModelEntry, keys: Keys) -> str | None:
    provider = providers()[provider_name]
    found = entry.region or next(filter(None, map(keys.address, provider.region_variables)), provider.region)
    if found and not re.fullmatch(r"[A-Za-z0-9-]+", found):
        raise SettingsError(f"The region of {provider.title} should be a name such as eu-west-3. Correct it.")
    return found and found.lower()


def api_version(entry: ModelEntry, keys: Keys) -> str | None:
    """Azure's. Its portal shows an address that ends with it."""
    query = "" if entry.base_url else (keys.address("AZURE_OPENAI_ENDPOINT") or "").partition("?")[2]
    return entry.api_version or keys.address("OPENAI_API_VERSION") or parse_qs(query).get("api-version", [None])[0]


def lacks_version(url: str) -> bool:
    return not re.search(r"/v\d", urlsplit(url).path)


def _from_variable(provider_name: str, keys: Keys) -> str | None:
    variable = providers()[provider_name].url_variable
    url = keys.address(variable) if variable else None
    if url is None:
        return None
    try:
        if provider_name == "azure":
            url = url.partition("?")[0]
        return web_address(_ollama_url(url) if provider_name == "ollama" else url)
    except ValueError as error:
        raise SettingsError(f"The variable {variable} {error}. Correct it or unset it.") from None


def _ollama_url(host: str) -> str:
    """OLLAMA_HOST is often a bare host, a bare port, or the address that the server listens on."""
    if "://" not in host:
        host = f"http://127.0.0.1{host}" if host.startswith(":") else f"http://{host}"
        host = host if urlsplit(host).port else f"{host.rstrip('/')}:11434"
    return host.replace("//0.0.0.0", "//127.0.0.1")
