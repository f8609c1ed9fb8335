"""What the libraries alone cost, as a yardstick for a machine whose speed varies."""

import asyncio
import time
from typing import Any

from pydantic_ai.direct import model_request
from pydantic_ai.models import ModelRequestParameters
from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai.output import OutputObjectDefinition
from pydantic_ai.providers.openai import OpenAIProvider

from hemicycle.core.call import Message
from hemicycle.models.request import history
from tests.loopback.exchange import Asked
from tests.workbench import KEY

_CALLS_A_CLIENT = 16
_CLIENTS = 16


def seconds_a_call(base_url: str, requests: list[Asked]) -> float:
    """The processor time to send these requests again through pydantic-ai and the SDK, with no server or store."""
    waiting = [_arguments(asked) for asked in requests]

    async def caller(model: OpenAIChatModel) -> None:
        while waiting:
            await model_request(model, **waiting.pop())

    async def every() -> float:
        providers = [OpenAIProvider(base_url=base_url, api_key=KEY) for _ in range(_CLIENTS)]
        models = [OpenAIChatModel("a", provider=provider) for provider in providers]
        await model_request(models[0], **waiting[0])
        # The simulated provider has a thread of its own.
        began = time.thread_time()
        await asyncio.gather(*map(caller, models * _CALLS_A_CLIENT))
        used = time.thread_time() - began
        for provider in providers:
            await provider.client.close()
        return used

    return asyncio.run(every()) / len(requests)


def _arguments(asked: Asked) -> dict[str, Any]:
    conversation = tuple(Message(role, text) for role, text in asked.messages)
    shape = OutputObjectDefinition(asked.body["response_format"]["json_schema"]["schema"], name="reply", strict=True)
    return {
        "messages": history(conversation, "openai", responses_api=False, by_blocks=False, cache_earlier=False),
        "model_request_parameters": ModelRequestParameters(output_mode="native", output_object=shape),
    }
