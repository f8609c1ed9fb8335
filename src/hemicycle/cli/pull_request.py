"""The pull request that a run of GitHub Actions is for, and the posting of a review on it."""

import os
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path
from typing import Any, Self

import httpx2
from pydantic import Field, ValidationError

from hemicycle import __version__
from hemicycle.cli.streams import note
from hemicycle.core.data import Data
from hemicycle.core.debate import Debate
from hemicycle.core.errors import InputError, ServerError
from hemicycle.core.settings import allowed
from hemicycle.core.text import one_line
from hemicycle.reports.github import is_ours, not_yet_said, review_of

_PAGE = 100
_SECONDS = 60
_OUTSIDE_THE_DIFF = 422


class _Repository(Data):
    full_name: str = Field(pattern=r"^[\w.-]+/[\w.-]+$")


class _End(Data):
    sha: str = Field(pattern=r"^[\da-f]{7,64}$")
    repo: _Repository | None = None
    """None for a fork that was deleted."""


class _Pull(Data):
    number: int
    base: _End
    head: _End


class _Event(Data):
    pull_request: _Pull


@dataclass(frozen=True)
class PullRequest:
    address: str
    base: str
    head: str
    is_from_a_fork: bool
    token: str = field(repr=False)

    @classmethod
    def of_this_run(cls) -> Self:
        try:
            pull = _Event.model_validate_json(Path(os.environ["GITHUB_EVENT_PATH"]).read_bytes()).pull_request
            address = f"{os.environ['GITHUB_API_URL']}/repos/{os.environ['GITHUB_REPOSITORY']}/pulls/{pull.number}"
        except (KeyError, OSError, ValidationError):
            raise InputError("No pull request was found. Run this in GitHub Actions, on `pull_request`.") from None
        from_a_fork = pull.head.repo is None or pull.head.repo.full_name != os.environ["GITHUB_REPOSITORY"]
        token = os.environ.get("GITHUB_TOKEN", "").strip()
        if not (token or from_a_fork):
            raise InputError("GITHUB_TOKEN is not set. Set it to the workflow's token, with `pull-requests: write`.")
        return cls(address, pull.base.sha, pull.head.sha, from_a_fork, token)

    def posts(self) -> list[dict[str, Any]]:
        """Its line comments and its reviews."""
        found: list[dict[str, Any]] = []
        for kind in ("comments", "reviews"):
            for page in count(1):
                some = self._checked(self._send("GET", kind, params={"per_page": _PAGE, "page": page})).json()
                found += some
                if len(some) < _PAGE:
                    break
        return found

    def post(self, debate: Debate) -> None:
        assert debate.verdict is not None
        posts = self.posts()
        fresh = not_yet_said(debate.verdict.findings, posts)
        caveat = debate.verdict.caveat
        if not fresh and any(is_ours(post) and caveat in post["body"] for post in posts):
            note("Nothing new to post.")
            return
        # GitHub's own diff may cut its hunks elsewhere. Every finding then goes in the body.
        for on_lines in (True, False):
            reply = self._send(
                "POST", "reviews", json=review_of(debate, fresh, on_lines=on_lines) | {"commit_id": self.head}
            )
            if reply.status_code != _OUTSIDE_THE_DIFF:
                break
        self._checked(reply)
        note(f"Posted a review. New findings: {len(fresh)}.")

    def _send(self, method: str, kind: str, **content: Any) -> httpx2.Response:
        if not allowed(self.address):
            raise InputError("HEMICYCLE_LOOPBACK_ONLY is set, so GitHub cannot be reached. Unset it.")
        headers = {
            "Authorization": f"Bearer {self.token}",
            "Accept": "application/vnd.github+json",
            "User-Agent": f"Hemicycle/{__version__}",
        }
        try:
            return httpx2.request(method, f"{self.address}/{kind}", headers=headers, timeout=_SECONDS, **content)
        except (httpx2.HTTPError, httpx2.InvalidURL) as error:
            raise ServerError(f"GitHub could not be reached ({type(error).__name__}). Run the job again.") from None

    def _checked(self, reply: httpx2.Response) -> httpx2.Response:
        if not reply.is_success:
            said = one_line(reply.text.replace(self.token, "…"), 200)
            refused = reply.status_code in (401, 403, 404)
            remedy = "Check the token, which needs `pull-requests: write`" if refused else "Run the job again"
            raise ServerError(f"GitHub answered {reply.status_code} ({said}). {remedy}.")
        return reply
