"""The OpenAI, Anthropic and Gemini wire formats: how each asks, answers, streams and refuses."""

import json

SIGNATURE = "c2lnbmVk"
USER = ("user", None, None)


def text_of(content):
    return content if isinstance(content, str) else "".join(part.get("text", "") for part in content or [])


def pieces(text, size):
    return [text[at : at + size] for at in range(0, len(text), size)]


def sent_event(data, name=None):
    return (f"event: {name}\n" if name else "") + f"data: {json.dumps(data)}\n\n"


def _object(arguments):
    """For the formats that carry arguments as an object, and so cannot send malformed ones."""
    return json.loads(arguments or "{}")


class OpenAI:
    name = "openai"
    always_signs = False

    def read(self, body, path):
        offered = [tool["function"]["name"] for tool in body.get("tools") or []]
        choice = body.get("tool_choice")
        return {
            "model": body["model"],
            "streamed": bool(body.get("stream")),
            "messages": [(message["role"], text_of(message.get("content"))) for message in body["messages"]],
            "max_tokens": body.get("max_completion_tokens") or body.get("max_tokens"),
            "offered": offered,
            "tools_closed": choice == "none" or isinstance(choice, dict),
            "steps": [step for message in body["messages"] for step in self._steps(message)],
        }

    def _steps(self, message):
        if message["role"] == "assistant":
            return [
                ("call", call["id"], bool(message.get("reasoning_content"))) for call in message.get("tool_calls", [])
            ]
        return [("result", message["tool_call_id"], None) if message["role"] == "tool" else USER]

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

    def _call(self, call, arguments):
        return {"id": call.id, "type": "function", "function": {"name": call.name, "arguments": arguments}}

    def _finish(self, act):
        return "tool_calls" if act.calls and act.finish == "stop" else act.finish

    def whole(self, asked, act, text, calls):
        message = {"role": "assistant", "content": text}
        if calls:
            message |= {"content": text or None, "tool_calls": [self._call(call, call.arguments) for call in calls]}
        if act.reasoning:
            message["reasoning_content"] = act.reasoning
        if act.reasoning_details:
            message["reasoning_details"] = act.reasoning_details
        reply = self._envelope(
            asked, "chat.completion", [{"index": 0, "message": message, "finish_reason": self._finish(act)}]
        )
        return reply | ({"usage": self._usage(asked, act)} if act.usage else {})

    def stream(self, asked, act, text, calls):
        """The events before the end, and those of the end."""

        def delta(change, finish=None):
            choice = {"index": 0, "delta": change, "finish_reason": finish}
            return sent_event(self._envelope(asked, "chat.completion.chunk", [choice]))

        body = [delta({"role": "assistant"})] + ([delta({"reasoning_content": act.reasoning})] if act.reasoning else [])
        body += [delta({"reasoning_details": [detail]}) for detail in act.reasoning_details]
        body += [delta({"content": piece}) for piece in pieces(text, act.chunk)]
        for index, call in enumerate(calls):
            body.append(delta({"tool_calls": [{"index": index, **self._call(call, "")}]}))
            for piece in pieces(call.arguments, act.chunk):
                body.append(delta({"tool_calls": [{"index": index, "function": {"arguments": piece}}]}))
        end = [delta({}, self._finish(act))]
        if act.usage and (asked.body.get("stream_options") or {}).get("include_usage"):
            end.append(
                sent_event(self._envelope(asked, "chat.completion.chunk", []) | {"usage": self._usage(asked, act)})
            )
        return body, [*end, "data: [DONE]\n\n"]


class Anthropic:
    name = "anthropic"
    always_signs = False
    _FINISH = {"stop": "end_turn", "length": "max_tokens", "content_filter": "refusal"}
    _ERRORS = {401: "authentication_error", 404: "not_found_error", 429: "rate_limit_error", 529: "overloaded_error"}

    def read(self, body, path):
        system = [("system", text_of(body["system"]))] if body.get("system") else []
        messages, steps = [], []
        for message in body["messages"]:
            blocks = message["content"]
            blocks = [{"type": "text", "text": blocks}] if isinstance(blocks, str) else blocks
            signed = blocks[0].get("signature") == SIGNATURE
            results = [block for block in blocks if block["type"] == "tool_result"]
            messages += [("tool", text_of(block["content"])) for block in results]
            steps += [("result", block["tool_use_id"], None) for block in results]
            steps += [("call", block["id"], signed) for block in blocks if block["type"] == "tool_use"]
            if len(results) < len(blocks):
                messages.append((message["role"], text_of(blocks)))
                steps += [USER] if message["role"] == "user" else []
        return {
            "model": body["model"],
            "streamed": bool(body.get("stream")),
            "messages": system + messages,
            "max_tokens": body["max_tokens"],
            "offered": [tool["name"] for tool in body.get("tools") or []],
            "tools_closed": body.get("tool_choice", {}).get("type") in ("none", "tool"),
            "steps": steps,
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
        head |= {"stop_details": {"type": "refusal", "category": act.code}} if finish == "refusal" else {}
        return head | {"content": content, "stop_reason": finish, "stop_sequence": None, "usage": usage}

    def _thinking(self, act):
        return [{"type": "thinking", "thinking": act.reasoning, "signature": SIGNATURE}] if act.reasoning else []

    def _finish(self, act):
        return "tool_use" if act.calls and act.finish == "stop" else self._FINISH[act.finish]

    def _use(self, call, arguments):
        return {"type": "tool_use", "id": call.id, "name": call.name, "input": arguments}

    def whole(self, asked, act, text, calls):
        blocks = [{"type": "text", "text": text}] if text or not calls else []
        blocks += [self._use(call, _object(call.arguments)) for call in calls]
        return self._message(asked, act, self._thinking(act) + blocks, self._finish(act), asked.billed[1])

    def stream(self, asked, act, text, calls):
        def event(kind, **data):
            return sent_event({"type": kind, **data}, kind)

        blocks = [(block, []) for block in self._thinking(act)]
        if text or not calls:
            deltas = [{"type": "text_delta", "text": piece} for piece in pieces(text, act.chunk)]
            blocks.append(({"type": "text", "text": ""}, deltas))
        for call in calls:
            deltas = [{"type": "input_json_delta", "partial_json": part} for part in pieces(call.arguments, act.chunk)]
            blocks.append((self._use(call, {}), deltas))
        body = [event("message_start", message=self._message(asked, act, [], None, 1))]
        for index, (block, deltas) in enumerate(blocks):
            body.append(event("content_block_start", index=index, content_block=block))
            body += [event("content_block_delta", index=index, delta=delta) for delta in deltas]
            body.append(event("content_block_stop", index=index))
        stop = {"stop_reason": self._finish(act), "stop_sequence": None}
        stop |= {"stop_details": {"type": "refusal", "category": act.code}} if act.finish == "content_filter" else {}
        end = [event("message_delta", delta=stop, usage={"output_tokens": asked.billed[1]}), event("message_stop")]
        return body[:-1], [body[-1], *end]


class Gemini:
    name = "gemini"
    always_signs = True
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
        system = [("system", text_of(body["systemInstruction"]["parts"]))] if body.get("systemInstruction") else []
        messages, steps = [], []
        for turn in body["contents"]:
            results = [part["functionResponse"] for part in turn["parts"] if "functionResponse" in part]
            messages += [("tool", "".join(map(str, result["response"].values()))) for result in results]
            steps += [("result", result.get("id", result["name"]), None) for result in results]
            for part in turn["parts"]:
                if "functionCall" in part:
                    steps.append(
                        (
                            "call",
                            part["functionCall"].get("id", part["functionCall"]["name"]),
                            part.get("thoughtSignature") == SIGNATURE,
                        )
                    )
            if len(results) < len(turn["parts"]):
                said = text_of([part for part in turn["parts"] if not part.get("thought")])
                messages.append(("user" if turn["role"] == "user" else "assistant", said))
                steps += [USER] if turn["role"] == "user" else []
        choice = body.get("toolConfig", {}).get("functionCallingConfig", {})
        return {
            "model": model,
            "streamed": method == "streamGenerateContent",
            "messages": system + messages,
            "max_tokens": body["generationConfig"]["maxOutputTokens"],
            "offered": [one["name"] for tool in body.get("tools") or [] for one in tool["functionDeclarations"]],
            "tools_closed": choice.get("mode") == "NONE" or choice.get("allowedFunctionNames") == ["reply"],
            "steps": steps,
        }

    def refusal(self, act):
        return {
            "error": {"code": act.status, "message": act.message, "status": self._ERRORS.get(act.status, "INTERNAL")}
        }

    def _reply(self, asked, act, parts, *, last):
        candidate = {"content": {"role": "model", "parts": parts}, "index": 0}
        reply = {"candidates": [candidate], "modelVersion": asked.model, "responseId": "r1"}
        if last:
            candidate["finishReason"] = self._FINISH.get(act.finish, act.finish)
        if last and act.usage:
            read, written = asked.billed
            counts = {"promptTokenCount": read, "candidatesTokenCount": written, "totalTokenCount": read + written}
            reply["usageMetadata"] = counts | {"cachedContentTokenCount": act.cached}
        return reply

    def _parts(self, act, text, calls, size):
        parts = [{"text": act.reasoning, "thought": True}] if act.reasoning else []
        parts += [{"text": piece} for piece in pieces(text, size)]
        for at, call in enumerate(calls):
            made = {"name": call.name, "args": _object(call.arguments)} | ({"id": call.id} if call.id else {})
            parts.append({"functionCall": made} | ({"thoughtSignature": SIGNATURE} if at == 0 else {}))
        return parts

    def whole(self, asked, act, text, calls):
        return self._reply(asked, act, self._parts(act, text, calls, len(text) or 1), last=True)

    def stream(self, asked, act, text, calls):
        parts = self._parts(act, text, calls, act.chunk)
        body = [sent_event(self._reply(asked, act, [part], last=False)) for part in parts]
        return body, [sent_event(self._reply(asked, act, [{"text": ""}], last=True))]
