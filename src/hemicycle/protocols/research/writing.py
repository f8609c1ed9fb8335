"""The writer's step. It is never shown a refuted claim, and one that it repeats from memory is taken out."""

from dataclasses import replace

from hemicycle.core.events import VerdictReached
from hemicycle.core.phrases import say
from hemicycle.core.source import Evidence
from hemicycle.protocols.research import tasks
from hemicycle.protocols.research.board import Board
from hemicycle.protocols.research.tasks import WriteUp
from hemicycle.rules import claims
from hemicycle.rules.fidelity import rests_on, without_claims

_PROSE = ("report", "summary", "recommendation", "dissent", "would_change_if")
_MOST_QUOTES = 12


async def write(board: Board) -> VerdictReached:
    plan, passes = board.plan, board.details.passes
    doubts = passes[-1].critique if passes and not board.details.approved else ""
    task = tasks.write_up(plan, board.round, board.shown, board.draft, doubts)

    def lack(written: WriteUp) -> str | None:
        if _cleared(board, written) != written:
            return "it states something that the sources contradict; keep to the claims on the board"
        return None

    heard = await board.hear("writer", replace(task, lack=lack), turn=False)
    if heard.value is None and heard.limit != "deadline" and not (heard.limit and board.floor.at_spending_limit):
        raise await board.floor.failure(heard.tries, f"No model could write the answer. {heard.remedy}")
    written = heard.value or _without_a_writer(board)
    cleared = _cleared(board, written)
    if cleared != written:
        await board.floor.warn("refuted_removed")
    report = cleared.report or cleared.summary or say("no_writeup", plan.language)
    last = heard.tries[-1]
    return VerdictReached(
        **cleared.model_dump(exclude={"report", "summary", "claims_used"}),
        verdict_type="unopposed",
        report=report,
        summary=cleared.summary or report,
        evidence=_quotes(board, cleared.claims_used),
        synthesizer_model=last.speech.seat.model.id if heard.value else None,
        tokens_used=last.tokens,
        duration_ms=last.duration_ms,
    )


def _without_a_writer(board: Board) -> WriteUp:
    if board.draft is None:
        return WriteUp(report=say("no_writeup", board.plan.language), confidence=0)
    draft = f"{board.draft.conclusion}\n\n{board.draft.analysis}"
    return WriteUp(report=say("analysts_draft", board.plan.language, model=board.drafted_by, draft=draft), confidence=0)


def _cleared(board: Board, written: WriteUp) -> WriteUp:
    refuted = claims.refuted(board.details.claims)
    if not refuted:
        return written
    facts = [fact.statement for fact in board.shown.facts]
    changes: dict[str, object] = {name: without_claims(getattr(written, name), refuted, facts) for name in _PROSE}
    others = [board.plan.request.question, *facts]
    answer = written.answer or ""
    if without_claims(answer, refuted, facts) != answer or any(rests_on(answer, claim, others) for claim in refuted):
        changes["answer"] = None
    return written.model_copy(update=changes)


def _quotes(board: Board, used: list[str] | None) -> list[Evidence]:
    """Those of the claims that the writer says it used, taken from the board so that none is invented."""
    named = [claim for claim in board.standing if claim.id in (used or [])] or board.standing
    facts = [*claims.corrections(board.details.claims), *named]
    return list(dict.fromkeys(fact.evidence for fact in facts if fact.evidence))[:_MOST_QUOTES]
