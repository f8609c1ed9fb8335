"""OpenAI's Responses format, for a client that lets the server store nothing."""

import itertools

from tests.loopback.formats import SIGNATURE, USER, OpenAI, pieces, sent_event, text_of


class Responses:
    name = "responses"
    always_signs = False
    refusal = OpenAI.refusal
    _INCOMPLETE = {"length": "max_output_tokens", "content_filter": "content_filter"}

    def read(self, body, path):
        messages = [("system", body["instructions"])] if body.get("instructions") else []
        steps, signed = [], False
        for item in body["input"]:
            match item.get("type", "message"):
                case "reasoning":
                    signed = item.get("encrypted_content") == SIGNATURE
                case "function_call":
                    steps.append(("call", item["call_id"], signed))
                case "function_call_output":
                    messages.append(("tool", text_of(item["output"])))
                    steps.append(("result", item["call_id"], None))
                    signed = False
                case "message":
                    messages.append((item["role"].replace("developer", "system"), text_of(item["content"])))
                    steps += [USER] if item["role"] == "user" else []
        choice = body.get("tool_choice")
        return {
            "model": body["model"],
            "streamed": bool(body.get("stream")),
            "messages": messages,
            "max_tokens": body["max_output_tokens"],
            "offered": [tool["name"] for tool in body.get("tools") or []],
            "tools_closed": choice == "none" or isinstance(choice, dict),
            "steps": steps,
        }

    def _items(self, asked, act, text, calls):
        items = []
        if act.reasoning:
            sealed = SIGNATURE if "reasoning.encrypted_content" in asked.body.get("include", []) else None
            items.append({"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": sealed})
        if text:
            content = [{"type": "output_text", "text": text, "annotations": []}]
            items.append({"type": "message", "id": "msg_1", "role": "assistant", "content": content})
        for at, call in enumerate(calls):
            made = {"call_id": call.id, "name": call.name, "arguments": call.arguments}
            items.append({"type": "function_call", "id": f"fc_{at}", **made})
        return items

    def _response(self, asked, status, output):
        head = {"id": "resp_1", "object": "response", "created_at": 1, "model": asked.model}
        return head | {"status": status, "output": output, "store": asked.body.get("store", True)}

    def whole(self, asked, act, text, calls):
        reason = self._INCOMPLETE.get(act.finish)
        response = self._response(asked, "incomplete" if reason else "completed", self._items(asked, act, text, calls))
        read, written = asked.billed
        usage = {
            "input_tokens": read,
            "input_tokens_details": {"cached_tokens": act.cached},
            "output_tokens": written,
            "output_tokens_details": {"reasoning_tokens": 0},
            "total_tokens": read + written,
        }
        return response | {"incomplete_details": reason and {"reason": reason}, "usage": usage if act.usage else None}

    def stream(self, asked, act, text, calls):
        numbers = itertools.count()

        def event(kind, **data):
            return sent_event(
                {"type": f"response.{kind}", "sequence_number": next(numbers), **data}, f"response.{kind}"
            )

        whole = self.whole(asked, act, text, calls)
        body = [event("created", response=self._response(asked, "in_progress", []))]
        for index, item in enumerate(whole["output"]):
            place = {"output_index": index, "item_id": item["id"]}
            empty = {name: type(item[name])() for name in ("content", "arguments") if name in item}
            body.append(event("output_item.added", output_index=index, item=item | empty))
            for piece in pieces(text if item["type"] == "message" else "", act.chunk):
                body.append(event("output_text.delta", **place, content_index=0, delta=piece, logprobs=[]))
            for piece in pieces(item.get("arguments", ""), act.chunk):
                body.append(event("function_call_arguments.delta", **place, delta=piece))
            body.append(event("output_item.done", output_index=index, item=item))
        return body, [event(whole["status"], response=whole)]
