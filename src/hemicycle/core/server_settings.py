"""The settings of the server."""

from hemicycle.core.sections import Count, Section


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
