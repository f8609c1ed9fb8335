"""The OpenAI, Anthropic and Gemini wire formats: how each asks, answers, streams and refuses."""

import json


def _text(content):
    return content if isinstance(content, str) else "".join(part.get("text", "") for part in content or [])


def _pieces(text, size):
    return [text[at : at + size] for at in range(0, len(text), size)]


def _event(data, name=None):
    return (f"event: {name}\n" if name else "") + f"data: {json.dumps(data)}\n\n"


class OpenAI:
    name = "openai"

    def read(self, body, path):
        tools = body.get("tools") or []
        return {
            "model": body["model"],
            "streamed": bool(body.get("stream")),
            "messages": [(message["role"], _text(message["content"])) for message in body["messages"]],
            "max_tokens": body.get("max_completion_tokens") or body.get("max_tokens"),
            "tool": tools[0]["function"]["name"] if tools else None,
        }

    def refusal(self, act):
        return {"error": {"message": act.message, "type": "invalid_request_error", "code": act.code}}

    def _usage(self, asked, act):
        if isinstance(act.usage, dict):
            return act.usage
        read, written = asked.billed
        details = {"prompt_tokens_details": {"cached_tokens": act.cached}}
        return {"prompt_tokens": read, "completion_tokens": written, "total_tokens": read + written, **details}

    def _envelope(self, asked, kind, choices):
        return {"id": "chatcmpl-1", "object": kind, "created": 1, "model": asked.model, "choices": choices}

    def whole(self, asked, act, text):
        message = {"role": "assistant", "content": text}
        if asked.tool:
            call = {"id": "call_1", "type": "function", "function": {"name": asked.tool, "arguments": text}}
            message = {"role": "assistant", "content": None, "tool_calls": [call]}
        if act.reasoning:
            message["reasoning_content"] = act.reasoning
        reply = self._envelope(
            asked, "chat.completion", [{"index": 0, "message": message, "finish_reason": act.finish}]
        )
        return reply | ({"usage": self._usage(asked, act)} if act.usage else {})

    def stream(self, asked, act, text):
        """The events before the end, and those of the end."""

        def delta(change, finish=None):
            choice = {"index": 0, "delta": change, "finish_reason": finish}
            return _event(self._envelope(asked, "chat.completion.chunk", [choice]))

        body = [delta({"role": "assistant"})] + ([delta({"reasoning_content": act.reasoning})] if act.reasoning else [])
        if asked.tool:
            call = {"index": 0, "id": "call_1", "type": "function", "function": {"name": asked.tool, "arguments": ""}}
            body.append(delta({"tool_calls": [call]}))
        for piece in _pieces(text, act.chunk):
            arguments = {"tool_calls": [{"index": 0, "function": {"arguments": piece}}]}
            body.append(delta(arguments if asked.tool else {"content": piece}))
        end = [delta({}, act.finish)]
        if act.usage and (asked.body.get("stream_options") or {}).get("include_usage"):
            end.append(_event(self._envelope(asked, "chat.completion.chunk", []) | {"usage": self._usage(asked, act)}))
        return body, [*end, "data: [DONE]\n\n"]


class Anthropic:
    name = "anthropic"
    _FINISH = {"stop": "end_turn", "length": "max_tokens", "content_filter": "refusal"}
    _ERRORS = {401: "authentication_error", 404: "not_found_error", 429: "rate_limit_error", 529: "overloaded_error"}

    def read(self, body, path):
        system = [("system", _text(body["system"]))] if body.get("system") else []
        return {
            "model": body["model"],
            "streamed": bool(body.get("stream")),
            "messages": system + [(message["role"], _text(message["content"])) for message in body["messages"]],
            "max_tokens": body["max_tokens"],
            "tool": body["tools"][0]["name"] if body.get("tools") else None,
        }

    def refusal(self, act):
        kind = self._ERRORS.get(act.status, "invalid_request_error" if act.status < 500 else "api_error")
        return {"type": "error", "error": {"type": kind, "message": act.message}}

    def _message(self, asked, act, content, finish, written):
        usage = {
            "input_tokens": asked.billed[0] - act.cached,
            "cache_read_input_tokens": act.cached,
            "output_tokens": written,
        }
        head = {"id": "msg_1", "type": "message", "role": "assistant", "model": asked.model}
        return head | {"content": content, "stop_reason": finish, "stop_sequence": None, "usage": usage}

    def _thinking(self, act):
        return [{"type": "thinking", "thinking": act.reasoning, "signature": "c2lnbmVk"}] if act.reasoning else []

    def whole(self, asked, act, text):
        block = {"type": "text", "text": text}
        if asked.tool:
            block = {"type": "tool_use", "id": "toolu_1", "name": asked.tool, "input": json.loads(text)}
        return self._message(asked, act, [*self._thinking(act), block], self._FINISH[act.finish], asked.billed[1])

    def stream(self, asked, act, text):
        def event(kind, **data):
            return _event({"type": kind, **data}, kind)

        body = [event("message_start", message=self._message(asked, act, [], None, 1))]
        for block in self._thinking(act):
            body += [event("content_block_start", index=0, content_block=block), event("content_block_stop", index=0)]
        index = len(self._thinking(act))
        tool = {"type": "tool_use", "id": "toolu_1", "name": asked.tool, "input": {}}
        body.append(
            event(
                "content_block_start", index=index, content_block=tool if asked.tool else {"type": "text", "text": ""}
            )
        )
        for piece in _pieces(text, act.chunk):
            delta = (
                {"type": "input_json_delta", "partial_json": piece}
                if asked.tool
                else {"type": "text_delta", "text": piece}
            )
            body.append(event("content_block_delta", index=index, delta=delta))
        stop = {"stop_reason": self._FINISH[act.finish], "stop_sequence": None}
        return body, [
            event("content_block_stop", index=index),
            event("message_delta", delta=stop, usage={"output_tokens": asked.billed[1]}),
            event("message_stop"),
        ]


class Gemini:
    name = "gemini"
    _FINISH = {"stop": "STOP", "length": "MAX_TOKENS", "content_filter": "SAFETY"}
    _ERRORS = {
        400: "INVALID_ARGUMENT",
        401: "UNAUTHENTICATED",
        404: "NOT_FOUND",
        429: "RESOURCE_EXHAUSTED",
        503: "UNAVAILABLE",
    }

    def read(self, body, path):
        model, method = path.rsplit("/", 1)[1].split(":")
        system = [("system", _text(body["systemInstruction"]["parts"]))] if body.get("systemInstruction") else []
        roles = {"user": "user", "model": "assistant"}
        return {
            "model": model,
            "streamed": method == "streamGenerateContent",
            "messages": system + [(roles[turn["role"]], _text(turn["parts"])) for turn in body["contents"]],
            "max_tokens": body["generationConfig"]["maxOutputTokens"],
            "tool": body["tools"][0]["functionDeclarations"][0]["name"] if body.get("tools") else None,
        }

    def refusal(self, act):
        return {
            "error": {"code": act.status, "message": act.message, "status": self._ERRORS.get(act.status, "INTERNAL")}
        }

    def _reply(self, asked, act, parts, *, last):
        candidate = {"content": {"role": "model", "parts": parts}, "index": 0}
        reply = {"candidates": [candidate], "modelVersion": asked.model, "responseId": "r1"}
        if last:
            candidate["finishReason"] = self._FINISH[act.finish]
        if last and act.usage:
            read, written = asked.billed
            counts = {"promptTokenCount": read, "candidatesTokenCount": written, "totalTokenCount": read + written}
            reply["usageMetadata"] = counts | {"cachedContentTokenCount": act.cached}
        return reply

    def _parts(self, asked, act, text, size):
        thought = [{"text": act.reasoning, "thought": True}] if act.reasoning else []
        if asked.tool:
            return [*thought, {"functionCall": {"name": asked.tool, "args": json.loads(text)}}]
        return thought + [{"text": piece} for piece in _pieces(text, size)]

    def whole(self, asked, act, text):
        return self._reply(asked, act, self._parts(asked, act, text, len(text) or 1), last=True)

    def stream(self, asked, act, text):
        body = [
            _event(self._reply(asked, act, [part], last=False)) for part in self._parts(asked, act, text, act.chunk)
        ]
        return body, [_event(self._reply(asked, act, [{"text": ""}], last=True))]
