"""Signs in to Amazon Bedrock and Google Vertex AI, whose SDKs search for credentials when they are given none."""

import os
from typing import Any

import httpx2

from hemicycle.core.network import loopback_only, on_this_machine
from hemicycle.models import addresses
from hemicycle.models.readiness import project_of
from hemicycle.models.route import Route

_CONNECT_SECONDS = 10
_AWS_KEYS = ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN")
_GOOGLE_SCOPE = "https://www.googleapis.com/auth/cloud-platform"


class NoCredentialsError(Exception):
    pass


def bedrock(route: Route) -> Any:
    import boto3
    from botocore import UNSIGNED
    from botocore.config import Config
    from pydantic_ai.providers.bedrock import BedrockProvider

    keys = {name.lower(): route.keys.key(name) for name in _AWS_KEYS}
    profile = route.keys.address("AWS_PROFILE")
    if not (route.key or keys["aws_access_key_id"]):
        _may_search()
    config = Config(
        # The Floor journals and counts each try.
        retries={"total_max_attempts": 1},
        connect_timeout=_CONNECT_SECONDS,
        read_timeout=route.spec.timeout,
        max_pool_connections=route.spec.max_concurrency,
        proxies={} if on_this_machine(route.url) else None,
        signature_version=UNSIGNED if route.key else "v4",
    )
    session = boto3.Session(
        **keys, profile_name=profile, region_name=addresses.region("bedrock", route.entry, route.keys)
    )
    authority = os.environ.get("AWS_CA_BUNDLE") or os.environ.get("SSL_CERT_FILE")
    client = session.client("bedrock-runtime", endpoint_url=route.url, config=config, verify=authority or None)
    if route.key:

        def sign(request: Any, **_: object) -> None:
            request.headers["Authorization"] = f"Bearer {route.key}"

        client.meta.events.register("request-created", sign)
    return BedrockProvider(bedrock_client=client)


def vertex(route: Route, http: httpx2.AsyncClient) -> Any:
    import google.auth
    from pydantic_ai.providers.google_cloud import GoogleCloudProvider

    if route.key:
        # A project or a location would make the SDK discard the key.
        return GoogleCloudProvider(api_key=route.key, base_url=route.url, http_client=http)
    load: Any = google.auth.load_credentials_from_file
    if file := route.keys.address("GOOGLE_APPLICATION_CREDENTIALS"):
        credentials, _ = load(os.path.expanduser(file), scopes=[_GOOGLE_SCOPE])
    else:
        _may_search()
        credentials, _ = google.auth.default(scopes=[_GOOGLE_SCOPE])
    return GoogleCloudProvider(
        credentials=credentials,
        project=project_of(route.entry, route.keys),
        location=addresses.region("vertex", route.entry, route.keys),
        base_url=route.url,
        http_client=http,
    )


def _may_search() -> None:
    """The search ends at the machine's metadata service."""
    if loopback_only():
        raise NoCredentialsError("none is set, and HEMICYCLE_LOOPBACK_ONLY forbids a search for them")
