"""Amazon Bedrock's Converse format, whose stream is made of binary frames."""

import json
import struct
from urllib.parse import unquote
from zlib import crc32

from tests.loopback.formats import SIGNATURE, USER, pieces, text_of


def frame(kind, data):
    headers = b"".join(
        bytes([len(name)]) + name.encode() + struct.pack(">BH", 7, len(value)) + value.encode()
        for name, value in {":event-type": kind, ":content-type": "application/json", ":message-type": "event"}.items()
    )
    payload = json.dumps(data).encode()
    prelude = struct.pack(">II", 16 + len(headers) + len(payload), len(headers))
    message = prelude + struct.pack(">I", crc32(prelude)) + headers + payload
    return message + struct.pack(">I", crc32(message))


class Bedrock:
    name = "bedrock"
    always_signs = False
    _FINISH = {"stop": "end_turn", "length": "max_tokens", "content_filter": "content_filtered"}

    def read(self, body, path):
        messages, steps = [("system", text_of(body["system"]))] if body.get("system") else [], []
        for message in body["messages"]:
            blocks = [block for block in message["content"] if "cachePoint" not in block]
            signed = blocks[0].get("reasoningContent", {}).get("reasoningText", {}).get("signature") == SIGNATURE
            results = [block["toolResult"] for block in blocks if "toolResult" in block]
            messages += [("tool", text_of(result["content"])) for result in results]
            steps += [("result", result["toolUseId"], None) for result in results]
            steps += [("call", block["toolUse"]["toolUseId"], signed) for block in blocks if "toolUse" in block]
            if len(results) < len(blocks):
                messages.append((message["role"], text_of(blocks)))
                steps += [USER] if message["role"] == "user" else []
        tools = body.get("toolConfig", {}).get("tools", [])
        return {
            "model": unquote(path.split("/")[-2]),
            "streamed": path.endswith("-stream"),
            "messages": messages,
            "max_tokens": body["inferenceConfig"]["maxTokens"],
            "offered": [tool["toolSpec"]["name"] for tool in tools if "toolSpec" in tool],
            "steps": steps,
        }

    def refusal(self, act):
        return {"message": act.message, "__type": act.code or "ValidationException"}

    def _ending(self, asked, act):
        read, written = asked.billed
        usage = {"inputTokens": read, "outputTokens": written, "totalTokens": read + written}
        finish = "tool_use" if act.calls and act.finish == "stop" else self._FINISH.get(act.finish, act.finish)
        return {"stopReason": finish}, {"usage": usage, "metrics": {"latencyMs": 1}}

    def whole(self, asked, act, text, calls):
        thought = {"reasoningContent": {"reasoningText": {"text": act.reasoning, "signature": SIGNATURE}}}
        blocks = [thought] * bool(act.reasoning) + [{"text": text}] * bool(text)
        blocks += [{"toolUse": {"toolUseId": c.id, "name": c.name, "input": json.loads(c.arguments)}} for c in calls]
        stop, counts = self._ending(asked, act)
        return {"output": {"message": {"role": "assistant", "content": blocks}}, **stop, **counts}

    def stream(self, asked, act, text, calls):
        blocks = []
        if act.reasoning:
            blocks.append(
                (None, [{"reasoningContent": part} for part in ({"text": act.reasoning}, {"signature": SIGNATURE})])
            )
        if text:
            blocks.append((None, [{"text": piece} for piece in pieces(text, act.chunk)]))
        for call in calls:
            deltas = [{"toolUse": {"input": piece}} for piece in pieces(call.arguments, act.chunk)]
            blocks.append(({"toolUse": {"toolUseId": call.id, "name": call.name}}, deltas))
        body = [frame("messageStart", {"role": "assistant"})]
        for index, (start, deltas) in enumerate(blocks):
            place = {"contentBlockIndex": index}
            body += [frame("contentBlockStart", place | {"start": start})] if start else []
            body += [frame("contentBlockDelta", place | {"delta": delta}) for delta in deltas]
            body.append(frame("contentBlockStop", place))
        stop, counts = self._ending(asked, act)
        return body, [frame("messageStop", stop), frame("metadata", counts)]
