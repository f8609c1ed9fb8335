"""A review's findings as blocks."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any, cast

from hemicycle.core.blocks import Items, Roster, Section, ShownFinding, ShownFindings, ShownLine, listed
from hemicycle.core.debate import Debate, Estimate, Phase
from hemicycle.core.details import Details, ReviewDetails
from hemicycle.core.findings import BACKED, SEVERITIES, Check, Location, ReviewFinding
from hemicycle.core.locale import Locale
from hemicycle.core.text import inert, inert_line
from hemicycle.protocols.base import Decision, Display

_NAMED = 3


def headline(findings: Sequence[ReviewFinding], details: ReviewDetails, locale: Locale) -> str:
    """It counts, and says what was not read. It never says that anything is safe."""
    standing = [finding for finding in findings if finding.status != "refuted"]
    severities = Counter(finding.severity for finding in standing)
    kinds = ", ".join(locale.count(f"review_{name}", severities[name]) for name in SEVERITIES if severities[name])
    if standing:
        parts = [f"{locale.count('review_finding', len(standing))} ({kinds})"]
    else:
        parts = [locale.say("review_none" if details.parts else "review_nothing_to_read")]
    if refuted := len(findings) - len(standing):
        parts.append(locale.count("review_refuted", refuted))
    if details.fixed:
        parts.append(locale.count("review_fixed", len(details.fixed)))
    left_out = [one.path for one in details.left_out if one.path not in details.unread]
    for key, names in (("review_unread_short", details.unread), ("review_left_out_short", left_out)):
        if names:
            some = ", ".join(names[:_NAMED])
            more = locale.say("and_more", listed=some, count=locale.number(len(names) - _NAMED))
            parts.append(locale.say(key, names=more if len(names) > _NAMED else some))
    return ". ".join(parts)


def place_of(location: Location | None, locale: Locale) -> str:
    """As an editor would open it."""
    if location is None:
        return ""
    path = inert_line(location.path)
    if location.page:
        return locale.say("review_page", path=path, page=location.page)
    if not location.line:
        return path
    lines = f"{location.line}-{location.end_line}" if (location.end_line or 0) > location.line else str(location.line)
    return locale.say("review_removed", place=f"{path}:{lines}") if location.side == "old" else f"{path}:{lines}"


def shown(finding: ReviewFinding, roster: Roster, locale: Locale, *, brief: bool = False) -> ShownFinding:
    say = locale.say
    authors = dict.fromkeys(roster.title(author.participant_id) for author in finding.raised_by)
    notes = [say("review_raised_by", seats=", ".join(authors))]
    notes += [
        _check(check, roster, locale, brief) for check in finding.checks if check.reason or check.stance != "unsure"
    ]
    if finding.quote_found is False:
        notes.insert(0, say("review_not_found"))
    elif finding.quote and finding.location and finding.location.in_doubt:
        notes.insert(0, say("review_no_line"))
    others = [
        say(
            "review_words",
            seat=roster.title(one.participant_id),
            severity=say(f"review_{one.severity}"),
            title=one.title.rstrip("."),
            detail=f"{one.detail} {place_of(one.location, locale) * (one.location != finding.location)}",
        )
        for one in finding.raised_by
        if (one.title, one.detail) != (finding.title, finding.detail) and not brief
    ]
    return ShownFinding(
        id=inert_line(finding.id),
        severity=finding.severity,
        status=finding.status,
        labels=[say(f"review_{name}") for name in (finding.severity, finding.status, finding.since) if name],
        title=inert_line(finding.title),
        place=place_of(finding.location, locale),
        code=[ShownLine(one.number, inert_line(one.sign), _visible(one.text), one.quoted) for one in finding.code],
        passage=[] if finding.code or not finding.quote else _passage(finding),
        detail="" if finding.detail == finding.title else inert(finding.detail).strip(),
        fix=inert(finding.fix).strip(),
        notes=notes,
        other_words=others,
    )


def _visible(code: str) -> str:
    return inert(code).replace("\n", " ").expandtabs(4).rstrip()


def _passage(finding: ReviewFinding) -> list[str]:
    before, after = (" ".join(inert(side).replace("\t", " ").split("\n")) for side in (finding.before, finding.after))
    quote = inert_line(finding.quote)
    return [before, quote.rstrip(".,;:") if after else quote, after]


def _check(check: Check, roster: Roster, locale: Locale, brief: bool) -> str:
    line = locale.say(f"review_stance_{check.stance}", seat=roster.title(check.participant_id))
    if check.reason and not (brief and check.stance == "holds"):
        line = locale.say("pair", name=line, value=check.reason)
    else:
        line += "."
    if check.stance == "refuted":
        place = place_of(check.location, locale)
        line += f" {locale.say('quoted', answer=check.quote)}{place and f' ({place})'}"
    return line


class ReviewDisplay(Display):
    longest_run = "many findings"
    has_answers = False

    def decision(self, debate: Debate, locale: Locale) -> Decision:
        details = cast(ReviewDetails, debate.details)
        findings = debate.verdict.findings if debate.verdict else []
        backed = sum(finding.status in BACKED for finding in findings)
        if any(finding.status != "refuted" for finding in findings):
            standing = locale.count("review_backed", backed) if backed else locale.say("review_none_backed")
        else:
            standing = locale.say("review_no_proof") if details.parts else ""
        left_out = [f"{inert_line(one.path)} ({locale.say(f'review_{one.reason}')})" for one in details.left_out]
        unread = [", ".join(map(inert_line, details.unread))]
        return Decision(standing, listed(locale, review_unread=unread, review_left_out=left_out), with_vote=False)

    def sections(self, debate: Debate, locale: Locale, *, brief: bool = False) -> list[Section]:
        details, roster = cast(ReviewDetails, debate.details), Roster(debate.participants)
        findings = [
            shown(one, roster, locale, brief=brief) for one in (debate.verdict.findings if debate.verdict else ())
        ]
        standing = [one for one in findings if one.status != "refuted"]
        refuted = [one for one in findings if one.status == "refuted"]
        sections = [Section("findings", locale.say("review_findings"), [ShownFindings(standing)])] if standing else []
        for key, earlier in (("fixed", details.fixed), ("unseen", details.unseen)):
            lines = [
                " ".join(filter(None, [one.id, inert_line(one.title), _in_brackets(one, locale)])) for one in earlier
            ]
            sections += [Section(key, locale.say(f"review_{key}"), [Items(lines)])] if lines else []
        if refuted:
            folded = ShownFindings(refuted, folded=locale.count("review_refuted", len(refuted)))
            sections.append(Section("refuted", locale.say("review_refuted_findings"), [folded]))
        return sections if brief else [*listed(locale, dissent=_disputes(debate, roster, locale)), *sections]

    def brief_sections(self, debate: Debate, locale: Locale) -> list[Section]:
        return self.sections(debate, locale, brief=True)

    def is_judged(self, details: Details) -> bool:
        return False

    def gist(self, data: dict[str, Any], locale: Locale) -> str:
        if "checks" not in data:
            return locale.count("review_finding", len(data.get("findings", ())))
        stances = Counter(str(check.get("stance")) for check in data["checks"])
        return locale.say("review_checked", **{name: stances[name] for name in ("holds", "refuted", "unsure")})

    def stages(self, details: Details) -> list[Phase]:
        return ["opening", "review", "verdict"] if cast(ReviewDetails, details).cross_check else ["opening", "verdict"]

    def progress_lines(
        self, before: Details, after: Details, locale: Locale, roster: Roster
    ) -> Iterator[tuple[str, bool]]:
        if isinstance(after, ReviewDetails) and 0 < after.parts_read < after.parts:
            yield locale.say("review_progress", done=after.parts_read, total=after.parts), False

    def course(self, estimate: Estimate, locale: Locale) -> tuple[str, str]:
        return "Protocol", "review, with no judge"


def _disputes(debate: Debate, roster: Roster, locale: Locale) -> list[str]:
    """A list of findings is long, and these would be lost in it."""
    return [
        locale.say("review_dispute", id=finding.id, title=finding.title.rstrip("."), objections=" ".join(against))
        for finding in (debate.verdict.findings if debate.verdict else ())
        if finding.status == "disputed"
        and (against := [_check(one, roster, locale, True) for one in finding.checks if one.stance == "refuted"])
    ]


def _in_brackets(finding: ReviewFinding, locale: Locale) -> str:
    return f"({inert_line(finding.location.path)})" if finding.location else ""
