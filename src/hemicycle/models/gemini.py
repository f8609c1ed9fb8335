"""Gemini's format with extra fields in the body, which Google's SDK takes and pydantic-ai does not pass on."""

from typing import Any

from pydantic_ai.messages import ModelMessage
from pydantic_ai.models import ModelRequestParameters
from pydantic_ai.models.google import GoogleModel


class GeminiModel(GoogleModel):
    async def _build_content_and_config(
        self, messages: list[ModelMessage], model_settings: Any, model_request_parameters: ModelRequestParameters
    ) -> Any:
        config: Any
        contents, config = await super()._build_content_and_config(messages, model_settings, model_request_parameters)
        if body := model_settings.get("google_extra_body"):
            config["http_options"] = {**config["http_options"], "extra_body": body}
        return contents, config
