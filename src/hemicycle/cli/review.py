"""`hemicycle review`."""

from pathlib import Path
from typing import Any

import click

from hemicycle.cli import flags, streams
from hemicycle.cli.ask import Asking
from hemicycle.cli.flags import AskingCommand, given_options
from hemicycle.cli.streams import print_document


@click.command(
    cls=AskingCommand,
    protocol="review",
    without=["protocol", "judge", "length", "no_questions"],
    short_help="Have a panel find the faults in a diff or a document.",
)
@click.argument("question", nargs=-1, metavar="[QUESTION]")
@flags.fail_on
@flags.export_format
@flags.report_only
@flags.output
@click.option("--pull-request", is_flag=True, help="In GitHub Actions: review the pull request, and post the findings.")
@flags.dry_run
@flags.detach
@flags.as_json
@flags.yes
def review(
    question: tuple[str, ...],
    form: str | None,
    report_only: bool,
    output: Path | None,
    pull_request: bool,
    dry_run: bool,
    detach: bool,
    as_json: bool,
    yes: bool,
    fail_on: Any,
    **options: Any,
) -> int:
    """List every finding of every model, located, cross-checked and ranked. QUESTION narrows the review.

    With no material, it takes the uncommitted changes, or else the branch against its merge base. A final "-" takes
    standard input.

    \b
    hemicycle review --diff main...HEAD --fail-on high
    hemicycle review "We are the buyer." -f contract.pdf
    """
    options = given_options(options) | {"protocol": "review"}
    form = flags.format_of(form, output, as_json) if form or output or report_only else None
    asking = Asking(
        dry_run=dry_run,
        detach=detach,
        as_json=as_json and not form,
        yes=yes,
        fail_on=fail_on,
        form=form,
        output=output,
        report_only=report_only,
    )
    if not pull_request:
        return asking.put(question, options)
    if detach or any(options.get(name) for name in ("diff", "staged")):
        raise click.UsageError(
            "--pull-request chooses the diff and waits for it. Leave out --diff, --staged and --detach."
        )

    from hemicycle.cli.pull_request import PullRequest

    pull = PullRequest.of_this_run()
    if pull.is_from_a_fork:
        print_document(
            "::notice title=Hemicycle::Not reviewed: a pull request from a fork has no access to the API keys.\n"
        )
        return streams.DONE
    # Before anything is paid for, so that a token which cannot read the pull request costs nothing.
    pull.posts()
    return asking.put(question, options | {"diff": f"{pull.base}...{pull.head}"}, then=pull.post)
