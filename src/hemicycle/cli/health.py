"""`hemicycle health`."""

from typing import TYPE_CHECKING

import click

from hemicycle import __version__
from hemicycle.cli import flags, status
from hemicycle.cli.streams import print_json, printing

if TYPE_CHECKING:
    from hemicycle.client.replies import Health


@click.command(short_help="Check that the server answers.")
@flags.as_json
def health(as_json: bool) -> int:
    """Check that the server at HEMICYCLE_URL answers; or, without one, that this machine's store opens."""
    from hemicycle.cli.opening import with_client
    from hemicycle.client.address import configured_url

    url = configured_url()
    found = with_client(lambda client: client.health()) if url else _local_health()
    if as_json:
        print_json(found)
    else:
        from hemicycle.cli.terminal import consoles, inventory

        facts = {
            "Status": found.status,
            "Server": url or "none: HEMICYCLE_URL is not set",
            "Version": f"{found.service} {found.version}",
            "Models": None if found.llm_models_count is None else f"{found.llm_models_count} ({found.llm_status})",
            "MCP tools": ", ".join(found.tools),
        }
        with printing():
            inventory.print_facts(consoles.out(), facts)
    return status.DONE if found.ok else status.FAILED


def _local_health() -> "Health":
    from hemicycle.cli.opening import with_chamber
    from hemicycle.client.replies import Health

    with_chamber(lambda chamber: chamber.list(limit=1))
    return Health(status="ok", service="hemicycle", version=__version__)
