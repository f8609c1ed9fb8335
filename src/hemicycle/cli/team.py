"""The commands for sharing a server: `token`, `owner`, `spending`, `link` and `whoami`."""

from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING, Any, TypeVar

import click

from hemicycle.cli import flags
from hemicycle.cli.streams import note, print_document, print_json, printing

if TYPE_CHECKING:
    from hemicycle.store.tokens import TokenStore

T = TypeVar("T")


class _Budget(click.types.FloatParamType):
    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        try:
            return value if value == "unlimited" else float(value)
        except ValueError:
            self.fail(f'{value!r} is not an amount. Give dollars, as in 12.50, or "unlimited".', param, ctx)


@click.group(short_help="Create, list or revoke a server's tokens.")
def token() -> None:
    """Manage tokens: on the server at HEMICYCLE_URL, as an admin; or else in this machine's store."""


@token.command()
@click.argument("client_name", metavar="NAME")
@click.option(
    "--permissions", default="read,write", show_default=True, metavar="A,B", help="Among read, write and admin."
)
@click.option("--email", metavar="ADDRESS", help="Whom to contact about it.")
@click.option("--expires-in-days", type=int, default=90, show_default=True, metavar="N", help="0 is never.")
@click.option(
    "--monthly-budget",
    "monthly_budget_usd",
    type=_Budget(),
    metavar="USD",
    help='A new budget for NAME, or "unlimited". Without it, NAME keeps the one that it has.',
)
@flags.as_json
def create(as_json: bool, **values: Any) -> None:
    """Create a token, which is shown only once. NAME is its owner. An owner's tokens share debates and a budget."""
    from hemicycle.cli.opening import is_remote, with_client
    from hemicycle.core.access import TokenRequest

    request = TokenRequest.checked(**values)
    if is_remote():
        made = with_client(lambda client: client.create_token(**request.model_dump()))
    else:
        made = _in_store(lambda tokens: tokens.create(request))
    if as_json:
        print_json(made)
    else:
        from hemicycle.core.text import inert_line

        print_document(f"{inert_line(made.raw_token)}\n")
    note(f"Keep this token: it is not shown again. To revoke it: hemicycle token revoke {made.hash_prefix}")


@token.command("list")
@flags.as_json
def list_tokens(as_json: bool) -> None:
    """List tokens, by the start of their hashes."""
    from hemicycle.cli.opening import is_remote, with_client

    found = with_client(lambda client: client.list_tokens()) if is_remote() else _in_store(lambda tokens: tokens.list())
    if as_json:
        print_json({"tokens": [each.model_dump(mode="json") for each in found], "total": len(found)})
        return
    from hemicycle.cli.terminal import layout, tables

    with printing():
        tables.print_tokens(layout.out(), found)


@token.command()
@click.argument("hash_prefix", metavar="HASH")
@click.option("--force", is_flag=True, help="On a server, revoke it even if it is the last admin token.")
@flags.as_json
def revoke(hash_prefix: str, force: bool, as_json: bool) -> None:
    """Revoke a token at once. HASH is 8 characters or more of what `token list` shows."""
    from hemicycle.cli.opening import is_remote, with_client

    if is_remote():
        with_client(lambda client: client.revoke_token(hash_prefix, force=force))
    else:
        _in_store(lambda tokens: tokens.revoke(hash_prefix))
    if as_json:
        print_json({"revoked": hash_prefix.strip().lower()})
    note(f"Revoked {hash_prefix}.")


@click.group(short_help="List a server's owners, or set their monthly budgets.")
def owner() -> None:
    """Manage owners, on the server at HEMICYCLE_URL (as an admin) or else here. A token with a new name creates one."""


@owner.command("list")
@flags.as_json
def list_owners(as_json: bool) -> None:
    """List owners, with their budgets and what they have spent of them this month."""
    from hemicycle.cli.opening import with_chamber
    from hemicycle.cli.terminal import layout, tables

    found = with_chamber(lambda chamber: chamber.list_owners())
    if as_json:
        print_json({"owners": [one.model_dump(mode="json") for one in found]})
        return
    with printing():
        tables.print_owners(layout.out(), found)


@owner.command()
@click.argument("name")
@click.argument("amount", type=_Budget(), metavar="USD|unlimited")
@flags.as_json
def budget(name: str, amount: float | str, as_json: bool) -> None:
    """Set an owner's monthly budget. It applies from their next call. With 0, they can use only free models."""
    from hemicycle.cli.opening import with_chamber
    from hemicycle.cli.terminal import layout, tables

    changed = with_chamber(lambda chamber: chamber.set_budget(name, None if isinstance(amount, str) else amount))
    if as_json:
        print_json(changed)
        return
    with printing():
        tables.print_owners(layout.out(), [changed])


@click.command(short_help="Print a month's spending, by owner and by model.")
@click.option("--month", metavar="YYYY-MM", help="Default: this one, in UTC.")
@click.option("--csv", "as_csv", is_flag=True, help="Print CSV, with a row for each day, owner and model.")
@flags.as_json
def spending(month: str | None, as_csv: bool, as_json: bool) -> None:
    """Print what a month's calls cost, deleted debates included. On a server, only an admin sees that of others."""
    from hemicycle.cli.opening import with_chamber
    from hemicycle.cli.terminal import layout, tables
    from hemicycle.reports.spending import spending_csv

    if as_csv and as_json:
        raise click.UsageError("Give --csv or --json, not both.")
    if as_csv:
        print_document(spending_csv(with_chamber(lambda chamber: chamber.cost_lines(month))))
        return
    found = with_chamber(lambda chamber: chamber.spending(month))
    if as_json:
        print_json(found)
        return
    with printing():
        tables.print_spending(layout.out(), found)


@click.group(short_help="Share one debate through a read-only link.")
def link() -> None:
    """Manage read-only links. Anyone who has a link can read its debate on the server, without a token."""


@link.command("create")
@flags.debate_id
@click.option("--expires-in-days", type=int, default=30, show_default=True, metavar="N", help="0 is never.")
@click.option("--transcript", is_flag=True, help="Show every turn too, after the report.")
@flags.as_json
def create_link(debate_id: str, as_json: bool, **wanted: Any) -> None:
    """Create a link to a debate's report. The link is shown only once."""
    from hemicycle.cli.opening import with_chamber
    from hemicycle.client.address import configured_url, server_url
    from hemicycle.core.text import inert_line

    made = with_chamber(lambda chamber: chamber.create_link(debate_id, **wanted))
    address = (server_url(None) if configured_url() else "") + inert_line(made.path)
    print_json(made.model_dump(mode="json") | {"url": address}) if as_json else print_document(f"{address}\n")
    if not configured_url():
        note("This is only the end of the link. Put the address of your `hemicycle serve` in front of it.")
    note(f"Anyone who has the link can read this debate. To revoke it: hemicycle link revoke {made.id}")


@link.command("list")
@click.argument("debate_id", metavar="[ID]", required=False)
@flags.as_json
def list_links(debate_id: str | None, as_json: bool) -> None:
    """List the links that still work: those of one debate, or all."""
    from hemicycle.cli.opening import with_chamber
    from hemicycle.cli.terminal import layout, tables

    found = with_chamber(lambda chamber: chamber.list_links(debate_id))
    if as_json:
        print_json({"links": [one.model_dump(mode="json") for one in found]})
        return
    with printing():
        tables.print_links(layout.out(), found)


@link.command("revoke")
@click.argument("link_id", metavar="LINK")
@flags.as_json
def revoke_link(link_id: str, as_json: bool) -> None:
    """Revoke a link at once. LINK is its id, which `link list` shows."""
    from hemicycle.cli.opening import with_chamber

    with_chamber(lambda chamber: chamber.revoke_link(link_id))
    if as_json:
        print_json({"revoked": link_id.strip().lower()})
    note(f"Revoked {link_id}.")


@click.command(short_help="Print whose token is in use, and what it may do.")
@flags.as_json
def whoami(as_json: bool) -> None:
    """Print the owner, permissions, budget and spending of HEMICYCLE_TOKEN. Without a server, no token is needed."""
    from hemicycle.cli.opening import with_client
    from hemicycle.client.address import configured_url
    from hemicycle.core.access import LOCAL_CALLER

    url = configured_url()
    remote = with_client(lambda client: client.whoami()) if url else None
    caller = remote or LOCAL_CALLER
    if as_json:
        print_json(caller)
        return
    from hemicycle.cli.terminal import layout, tables
    from hemicycle.core.text import dollars

    facts = {
        "Name": caller.client_name,
        "Permissions": ", ".join(caller.permissions),
        "Email": caller.email,
        "Token": "the bootstrap key" if caller.auth_type == "bootstrap" else caller.hash_prefix,
        "Server": url or "none: HEMICYCLE_URL is not set",
    }
    if remote:
        budget = remote.monthly_budget_usd
        facts["Monthly budget"] = "none" if budget is None else f"${dollars(budget)}"
        facts["Spent this month"] = f"${dollars(remote.spent_this_month_usd)}"
    with printing():
        tables.print_facts(layout.out(), facts)


def _in_store(work: "Callable[[TokenStore], Awaitable[T]]") -> T:
    import asyncio

    from hemicycle.core.settings import home_folder
    from hemicycle.models.home import services_of
    from hemicycle.store.debates import Store
    from hemicycle.store.tokens import TokenStore

    async def main() -> T:
        database = Store(home_folder(), services_of(home_folder()).database_url).database
        try:
            return await work(TokenStore(database))
        finally:
            await database.close()

    return asyncio.run(main())
