"""A pydantic-ai model of the user's own making, as a seat or a judge."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import replace
from typing import Any, get_args

from pydantic import ValidationError
from pydantic_ai.direct import model_request
from pydantic_ai.models import Model
from pydantic_ai.settings import ModelSettings

from hemicycle.core.call import Call, Cause, Failure, Quirks, Reply, Tokens
from hemicycle.core.concurrency import on_a_lasting_loop
from hemicycle.core.errors import InputError
from hemicycle.core.models import ROOM_TO_THINK, ModelSpec, Price, Residency, Served
from hemicycle.core.settings import allowed
from hemicycle.core.text import one_line
from hemicycle.documents.secrets import find_secrets, masked
from hemicycle.models import replies, request, wire
from hemicycle.models.catalogue import maker_of, thinking_of
from hemicycle.models.connections import Watch
from hemicycle.models.own import OwnModel
from hemicycle.models.providers import Listing, look_up
from hemicycle.models.refusals import Refusal
from hemicycle.models.route import LONGEST_CALL
from hemicycle.rules.money import usual_tokens

_CAUSE_OF_STATUS: dict[int, Cause] = {401: "bad_key", 402: "no_credit", 403: "bad_key", 404: "unknown_model"}
_CAUSE_OF_STATUS |= {408: "timeout", 429: "rate_limit"}


class CustomModel(OwnModel):
    """A pydantic-ai `Model`, with what Hemicycle cannot tell from it. A bare `Model` may be given as well.

        CustomModel(OpenAIChatModel("house", provider=ours), price=(0.5, 2.0), residency="local")

    `price` is in US dollars for a million tokens, read and then written. A budget needs one, and a well-known model's
    is looked up. Only a `residency` other than "cloud" admits it to a private debate.
    """

    def __init__(
        self,
        model: Model,
        *,
        name: str | None = None,
        maker: str | None = None,
        price: tuple[float, float] | None = None,
        residency: Residency = "cloud",
        context_window: int | None = None,
    ) -> None:
        if not isinstance(model, Model):
            raise InputError(
                f"A model is named by its id, or is a pydantic-ai Model. This is a {type(model).__name__}."
            )
        self.name, self._model = name or model.model_name, model
        listing = Listing() if price and context_window else look_up(model.system, model.model_name)
        thinks, _ = thinking_of(model.model_name, Served(), None, small=False)
        try:
            if price and not all(0 <= rate < float("inf") for rate in price):
                raise ValueError
            self._known = ModelSpec(
                id=self.name,
                provider="python",
                name=f"{model.system}:{model.model_name}@{hash((id(model), self.name, str(price), residency)):x}",
                display_name=self.name,
                maker=(maker or maker_of(model.model_name)).lower(),
                residency=residency,
                context_window=context_window
                or listing.context_window
                or ModelSpec.model_fields["context_window"].default,
                price=Price(input=price[0], output=price[1]) if price else listing.price,
                thinks=thinks,
                reasoning_tokens=ROOM_TO_THINK * thinks,
            )
        except (ValidationError, ValueError, TypeError, LookupError):
            raise InputError(
                f"{self.name}: give `price` as two numbers, `context_window` as a count of tokens, and `residency` as "
                f"one of {', '.join(get_args(Residency))}."
            ) from None

    def __repr__(self) -> str:
        return f"CustomModel({self.name!r})"

    @property
    def _spec(self) -> ModelSpec:
        return self._known

    async def _send(self, call: Call, quirks: Quirks, before_sending: Callable[[], Awaitable[None]]) -> Reply | Failure:
        """Sampling and reasoning are left to the model's own settings."""
        model = self._model
        if model.base_url and not allowed(model.base_url):
            message = f"{self.name}: HEMICYCLE_LOOPBACK_ONLY forbids calls to its address. Unset it to allow them."
            return Failure(cause="not_allowed", message=message)
        native = bool(call.shape and model.profile.get("supports_json_schema_output") and not quirks.no_schema)
        messages = request.history(
            call.messages, model.system, responses_api=False, by_blocks=False, cache_earlier=False
        )
        settings: Any = ModelSettings(max_tokens=call.max_output) | (
            {"tool_choice": "none"} if call.tools_closed else {}
        )
        parameters = request.parameters_for(call, "native" if native else "prompted")
        await before_sending()
        try:
            async with asyncio.timeout(self._known.timeout * LONGEST_CALL):
                response = await on_a_lasting_loop(
                    model_request(
                        model, messages, model_settings=settings, model_request_parameters=parameters, instrument=False
                    )
                )
        except Exception as error:
            return self._failure(wire.of_exception(error, Watch(), streamed=False), call, native=native)
        reply = replies.read(response, call, None, None)
        refusal = wire.of_response(response, Watch(), streamed=False)
        return self._failure(replace(refusal, tokens=reply.tokens), call, native=False) if refusal else reply

    def _failure(self, refusal: Refusal, call: Call, *, native: bool) -> Failure:
        status = refusal.status or 0
        known = next((cause for cause in get_args(Cause) if cause == refusal.problem), None)
        cause: Cause = known or _CAUSE_OF_STATUS.get(status, "unavailable" if status >= 500 else "rejected")
        said = one_line(masked(refusal.said, find_secrets(refusal.said))).rstrip(".")
        return Failure(
            cause=cause,
            message=f"{self.name} failed: {said}. Check how this model is set up in your program.",
            status=refusal.status,
            retry_after=refusal.retry_after,
            quirks=Quirks(no_schema=True) if native and cause == "rejected" and not refusal.billed else None,
            tokens=refusal.tokens or (usual_tokens(call) if refusal.billed else Tokens()),
        )
