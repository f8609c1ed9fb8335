"""Reads a provider's error: its cause, the remedy, and the change to the request that would mend it."""

import re
from dataclasses import dataclass

from hemicycle.core.call import Call, Cause, Failure, Quirks, Tokens
from hemicycle.core.model_spec import ModelSpec
from hemicycle.models.providers import providers
from hemicycle.rules.money import usual_tokens

_NO_CREDIT = (
    r"insufficient[_ ](quota|balance|credits?|funds)|credit balance|out of credits?|billing_error|requires more credits"
)
_BAD_KEY = r"api[_ ]key[_ ](is )?(not valid|invalid|expired)|(invalid|incorrect)[_ ](x-)?api[_ -]key"
_NO_MODEL = (
    r"model_not_found|(invalid|unknown|not a valid)[_ ]model"
    r"|model.{0,80}(not exist|not found|decommissioned|retired|deprecated)"
)
_TOO_LONG = r"context[_ ](length|window|size)|prompt is too long|input token count|too many tokens"
_LIMIT = r"max_?(completion_|output_?)?tokens"
_SCHEMA = (
    r"response_?(format|schema|json)|json[_ ]schema|output_(config|format)"
    r"|structured output|tool_choice|schema is too|grammar"
)
_TOOLS = r"(\btools?\b|\btool[_ ](use|call|choice)\w*|\bfunction[_ ]?call\w*|\bfunctions\b)"
_UNSUPPORTED = (
    r"(not (currently |yet )?(support|enabled|allowed|permitted|available)|n't support|unsupported|unrecognized"
    r"|unknown (field|parameter)|no endpoints found)"
)
_NO_TOOLS = (
    rf"{_UNSUPPORTED}.{{0,60}}{_TOOLS}|{_TOOLS}.{{0,60}}{_UNSUPPORTED}"
    r"|enable-auto-tool-choice|tool-call-parser|requires --jinja"
)
# A tool's schema that the server will not have, or a gateway that loses Gemini's signatures on the way.
_UNUSABLE_TOOLS = (
    r"invalid schema for function '(?!reply')|input_schema|function_?declarations|tools\W\d+\W+function"
    r"|thought[_ ]signature"
)
_REPLY_FORMAT = r"response[_ ]?(format|schema|mime)|json[_ ](mode|schema|object)|structured output|nativeoutput|grammar"
_WANTS_RESPONSES = r"/responses\b|responses ?(api|model)"


@dataclass(frozen=True)
class Refusal:
    """An error, apart from the SDK that reported it."""

    said: str
    """The provider's own words."""
    status: int | None = None
    code: str = ""
    cause: Cause | None = None
    """The cause, where the SDK could tell."""
    retry_after: float | None = None
    billed: bool = False
    """The model may have worked on the call, so the provider may charge for it."""


def explain(refusal: Refusal, spec: ModelSpec, call: Call, known: Quirks, key_variable: str | None) -> Failure:
    cause = _cause(refusal)
    quirks = _quirk(refusal.said.lower(), spec, call, known) if cause == "rejected" else None
    if known.through_responses and refusal.status in (404, 405, 501):
        # A gateway can pass on OpenAI's advice to use the Responses API without serving it.
        quirks = Quirks(no_tools=True)
    title = providers()[spec.provider].title
    where = f"{title} at {spec.base_url}" if spec.base_url else title
    key = f"Check the key in {key_variable}." if key_variable else "Name its key's variable in `api_key_env`."
    pull = f"Run `ollama pull {spec.name}`." if spec.provider == "ollama" else None
    what, remedy = {
        "bad_key": (f"{title} refused the key", key),
        "no_credit": (f"the account with {title} is out of credit", "Add credit, or choose another model."),
        "unknown_model": (
            f"{title} has no model named {spec.name}",
            pull or "It may be retired: check its name and address, or choose another from `hemicycle models`.",
        ),
        "too_long": ("the prompt is too long for it", "Set its real `context_window` in the settings."),
        "filtered": (f"{title} filtered the reply", "Reword the question, or choose another model."),
        "rate_limit": (f"{title} is limiting requests", "Wait, or lower its `max_concurrency` in the settings."),
        "unavailable": (f"{where} is not answering", "Check that it is up and reachable."),
        "unreadable": ("its reply was dropped", "Check the model's address, or choose another model."),
        "timeout": ("the call timed out", "Try later, or raise its `timeout` in the settings."),
        "cut_stream": ("the reply broke off before its end", "Check the connection and any proxy."),
    }.get(cause, (f"{title} refused the request", "Check the model's settings, or choose another model."))
    status = f"HTTP {refusal.status}: " if refusal.status else ""
    return Failure(
        cause="quirk" if quirks else cause,
        message=f"{spec.id}: {what} ({status}{refusal.said.rstrip('.')}). {remedy}",
        retry_after=refusal.retry_after,
        status=refusal.status,
        quirks=quirks,
        tokens=usual_tokens(call) if refusal.billed else Tokens(),
    )


def _cause(refusal: Refusal) -> Cause:
    text, status = f"{refusal.code} {refusal.said}".lower(), refusal.status
    if status == 402 or re.search(_NO_CREDIT, text):
        return "no_credit"
    if refusal.cause:
        return refusal.cause
    if status in (401, 403) or re.search(_BAD_KEY, text):
        return "bad_key"
    if status == 429:
        return "rate_limit"
    # llama.cpp says this with a 500, and OpenRouter with a 404.
    if re.search(_NO_TOOLS, text):
        return "rejected"
    if status is None or status in (408, 409) or status >= 500:
        return "unavailable"
    if status == 413 or re.search(_TOO_LONG, text):
        return "too_long"
    about_a_parameter = re.search(f"temperature|parameter|{_LIMIT}|{_SCHEMA}", text)
    if not about_a_parameter and (status in (404, 410) or re.search(_NO_MODEL, text)):
        return "unknown_model"
    return "rejected"


def _tool_quirk(said: str, spec: ModelSpec, call: Call, known: Quirks) -> Quirks | None:
    """The change that gives up least: another API, then the reply's schema, and only then the tools."""
    schema_sent = spec.output != "prompted" and not known.no_schema
    reply_tool_sent = schema_sent and spec.output == "tool"
    if known.no_tools or not (call.tools or reply_tool_sent):
        return None
    if call.tools and re.search(_UNUSABLE_TOOLS, said):
        return Quirks(no_tools=True)
    if not re.search(f"{_TOOLS}|{_NO_TOOLS}", said):
        return None
    if re.search(_WANTS_RESPONSES, said) and providers()[spec.provider].format == "openai" and not known.responses_api:
        return Quirks(responses_api=True)
    if (schema_sent and re.search(_REPLY_FORMAT, said)) or (reply_tool_sent and "tool_choice" in said):
        return Quirks(no_schema=True)
    if re.search(r"\bstream(ing)?\b", said) and not known.no_stream:
        return Quirks(no_stream=True)
    return Quirks(no_tools=True) if re.search(f"{_NO_TOOLS}|tool_choice", said) else None


def _quirk(said: str, spec: ModelSpec, call: Call, known: Quirks) -> Quirks | None:
    if about_tools := _tool_quirk(said, spec, call, known):
        return about_tools
    if "temperature" in said and call.temperature is not None and not known.no_temperature:
        return Quirks(no_temperature=True)
    if re.search(_LIMIT, said):
        asked = min(call.max_output, known.output_cap or call.max_output)
        caps = [
            number for digits in re.findall(r"(?<![\w.-])\d{3,6}\b", said) if 256 <= (number := int(digits)) < asked
        ]
        if caps:
            return Quirks(output_cap=max(caps) - ("exclusive" in said))
        if providers()[spec.provider].format == "openai" and not known.other_limit_name:
            return Quirks(other_limit_name=True)
    if re.search(r"stream_options|include_usage", said) and not known.no_stream_options:
        return Quirks(no_stream_options=True)
    if re.search(_SCHEMA, said) and spec.output != "prompted" and not known.no_schema:
        return Quirks(no_schema=True)
    if re.search(r"\bseed\b", said) and not known.no_seed:
        return Quirks(no_seed=True)
    if re.search(r"\bstream(ing)?\b", said) and not known.no_stream:
        return Quirks(no_stream=True)
    return None
