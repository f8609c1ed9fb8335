"""One workflow for each run of a debate. It only keeps a worker at it, and its history holds no text of the debate.

A pause ends the run and so the workflow: the store alone knows of a paused debate, and an upgrade replays nothing.
"""

from datetime import timedelta

from temporalio import workflow
from temporalio.common import RetryPolicy

WORKFLOW = "hemicycle-run"
ACTIVITY = "hemicycle-run-until-verdict-or-pause"


def workflow_id(debate_id: str, run: int) -> str:
    return f"hemicycle/{debate_id}/{run}"


@workflow.defn(name=WORKFLOW)
class Run:
    @workflow.run
    async def run(self, debate_id: str, run: int, heartbeat_seconds: float) -> None:
        await workflow.execute_activity(
            ACTIVITY,
            args=[debate_id, run],
            start_to_close_timeout=timedelta(days=30),
            heartbeat_timeout=timedelta(seconds=heartbeat_seconds),
            retry_policy=RetryPolicy(timedelta(seconds=0.2), maximum_interval=timedelta(seconds=10)),
        )
