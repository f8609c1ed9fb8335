"""The settings of the server, and of a cluster."""

from typing import Annotated, Literal

from pydantic import Field

from hemicycle.core.sections import Count, Name, Section


class ServerSettings(Section):
    capacity: Count = 100
    """The most debates that run at once. Others wait their turn."""
    running_per_owner: Count = 20
    """The most that one owner may have running, queued or paused. Admins have no such cap."""
    streams_per_owner: Count = 100
    """The most event streams and chat replies that one owner may have open. Admins have no such cap."""
    requests_per_minute: Count = 600
    """For each token but an admin's."""
    failed_logins_per_minute: Count = 300
    """For each address."""
    body_megabytes: Count = 40
    body_seconds: Count = 30
    """How long a body may stall, or wait for room."""


class ClusterSettings(Section):
    namespace: Name = "default"
    task_queue: Name = "hemicycle"
    temporal_tls: bool = False
    """An API key turns it on too."""
    heartbeat_seconds: Annotated[float, Field(ge=2, le=3600)] = 15
    """A worker that is silent for so long loses its debates."""
    drain_seconds: Annotated[float, Field(ge=0, le=3600)] = 110
    """How long a worker that is told to stop waits for its calls in flight."""
    s3_signature: Literal["v4", "v2"] = "v4"
