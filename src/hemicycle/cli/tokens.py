"""`hemicycle token` and `hemicycle whoami`."""

from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING, Any, TypeVar

import click

from hemicycle.cli import flags
from hemicycle.cli.streams import note, print_document, print_json, printing

if TYPE_CHECKING:
    from hemicycle.store.tokens import Tokens

T = TypeVar("T")


class _Budget(click.types.FloatParamType):
    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        try:
            return value if value == "unlimited" else float(value)
        except ValueError:
            self.fail(f'{value!r} is no amount. Give dollars, as in 12.50, or "unlimited".', param, ctx)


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
    help='A new cap on NAME\'s spending, or "unlimited". Without it, NAME keeps the cap that it has.',
)
@flags.as_json
def create(as_json: bool, **values: Any) -> None:
    """Create a token and print it, this once. Tokens with one NAME share their debates and their budget."""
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
        from hemicycle.reports.safe import inert_line

        print_document(f"{inert_line(made.raw_token)}\n")
    note(f"Keep this token: it is not shown again. To end it: hemicycle token revoke {made.hash_prefix}")


@token.command("list")
@flags.as_json
def list_tokens(as_json: bool) -> None:
    """List tokens, by the start of their hashes."""
    from hemicycle.cli.opening import is_remote, with_client

    found = with_client(lambda client: client.list_tokens()) if is_remote() else _in_store(lambda tokens: tokens.list())
    if as_json:
        print_json({"tokens": [each.model_dump(mode="json") for each in found], "total": len(found)})
        return
    from hemicycle.cli.terminal import consoles, inventory

    with printing():
        inventory.print_tokens(consoles.out(), found)


@token.command()
@click.argument("hash_prefix", metavar="HASH")
@flags.as_json
def revoke(hash_prefix: str, as_json: bool) -> None:
    """Revoke a token at once. HASH is 8 characters or more of what `token list` shows."""
    from hemicycle.cli.opening import is_remote, with_client

    if is_remote():
        with_client(lambda client: client.revoke_token(hash_prefix))
    else:
        _in_store(lambda tokens: tokens.revoke(hash_prefix))
    if as_json:
        print_json({"revoked": hash_prefix.strip().lower()})
    note(f"Revoked {hash_prefix}.")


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
    from hemicycle.cli.terminal import consoles, inventory
    from hemicycle.rules.money import dollars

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
        inventory.print_facts(consoles.out(), facts)


def _in_store(work: "Callable[[Tokens], Awaitable[T]]") -> T:
    import asyncio

    from hemicycle.core.settings import home_folder
    from hemicycle.models.home import services_of
    from hemicycle.store.debates import Store
    from hemicycle.store.tokens import Tokens

    async def main() -> T:
        database = Store(home_folder(), services_of(home_folder()).database_url).database
        try:
            return await work(Tokens(database))
        finally:
            await database.close()

    return asyncio.run(main())
