"""A simulated provider on a loopback port, for tests and benchmarks. It speaks five formats and injects faults."""

import asyncio
import json
import time
from collections import Counter
from contextlib import suppress
from types import SimpleNamespace

from aiohttp import web

from tests.loopback.bedrock import Bedrock
from tests.loopback.exchange import Act, Asked, Made, calls_made, error, fault_in_history, usual_reply
from tests.loopback.formats import Anthropic, Gemini, OpenAI
from tests.loopback.listening import Listening
from tests.loopback.responses import Responses

_PROVIDER_OF_FORMAT = {
    "openai": "openai-compatible",
    "anthropic": "anthropic",
    "gemini": "google",
    "bedrock": "bedrock",
}
_FORMAT_OF_PATH = {
    "completions": OpenAI,
    "responses": Responses,
    "messages": Anthropic,
    "converse": Bedrock,
    "converse-stream": Bedrock,
}


class Loopback(Listening):
    def __init__(self, tls=None):
        super().__init__(tls)
        self.requests = []
        self.most_at_once = Counter()
        self.ollama_models = []
        self.served = {}
        """By name, what Ollama shows of a model, with the `window` that it has once loaded."""
        self.loaded = []
        self.listed = []
        """What GET /v1/models gives."""
        self.strict = None
        """A Service, whose rules then apply to its models."""
        self.refused = []
        self.usually = lambda asked: Act()
        """What a model with no script of its own does."""
        self._scripts = {}
        self._open = Counter()

    def script(self, model, *steps):
        """One step for each request, the last repeated. A step is an Act, or a function from the request to one."""
        self._scripts[model] = list(steps)

    def by_round(self, model, *acts):
        """One Act for each round from the opening, the last repeated, however often a round's request is made."""
        self.script(model, lambda asked: Act() if asked.judging else acts[min(asked.round, len(acts) - 1)])

    def to(self, model):
        return [asked for asked in self.requests if asked.model == model]

    def entry(self, model, wire="openai", **changes):
        """The settings of a model served here, as TOML."""
        values = {
            "provider": _PROVIDER_OF_FORMAT[wire],
            "base_url": self.url + ("/v1" if wire == "openai" else ""),
            "name": model,
            "region": "eu-west-3" if wire == "bedrock" else None,
            "maker": f"maker-of-{model}",
            "api_key_env": "LOOPBACK_KEY",
            "context_window": 128000,
            "price": {"input": 1.0, "output": 4.0},
        } | changes
        lines = [f"{key} = {_toml(value)}" for key, value in values.items() if value is not None]
        return "\n".join([f'[models."{model}"]', *lines, ""])

    def wait_for(self, count, timeout=60):
        limit = time.monotonic() + timeout
        while len(self.requests) < count:
            assert time.monotonic() < limit, f"only {len(self.requests)} of {count} requests came"
            time.sleep(0.002)

    def crowd(self, **counts):
        """For `held_until`: each model has had that many requests open at once, or a minute has passed."""
        limit = time.monotonic() + 60
        return SimpleNamespace(is_set=lambda: self.most_at_once >= Counter(counts) or time.monotonic() > limit)

    def _application(self):
        app = web.Application(client_max_size=50_000_000)
        app.router.add_get("/api/tags", self._tags)
        app.router.add_route("*", "/api/{what:show|ps|generate}", self._ollama)
        app.router.add_get("/v1/models", self._models)
        app.router.add_post("/{path:.*}", self._handle)
        return app

    async def _tags(self, request):
        return web.json_response({"models": self.ollama_models})

    async def _models(self, request):
        return web.json_response({"data": self.listed})

    async def _ollama(self, request):
        if request.path == "/api/ps":
            loaded = [{"name": name, "context_length": self.served[name]["window"]} for name in self.loaded]
            return web.json_response({"models": loaded})
        name = (await request.json())["model"]
        if name not in self.served:
            return web.json_response({"error": f"model '{name}' not found"}, status=404)
        self.loaded += [name] * (request.path == "/api/generate")
        return web.json_response(self.served[name])

    async def _handle(self, request):
        path = request.path
        wire = _FORMAT_OF_PATH.get(path.rsplit("/", 1)[1], Gemini)()
        body = await request.json()
        headers = {name.lower(): value for name, value in request.headers.items()}
        asked = Asked(format=wire.name, path=path, headers=headers, body=body, **wire.read(body, path))
        asked.query = f"?{request.query_string}" if request.query_string else ""
        self.requests.append(asked)
        self._open[asked.model] += 1
        self.most_at_once[asked.model] = max(self.most_at_once[asked.model], self._open[asked.model])
        try:
            return await self._answer(request, wire, asked, self._next_act(asked))
        finally:
            self._open[asked.model] -= 1

    def _next_act(self, asked):
        if fault := fault_in_history(asked):
            return error(400, fault)
        if refusal := self.strict and asked.model in self.strict.models and self.strict.refusal(asked):
            self.refused.append(refusal.message)
            return refusal
        steps = self._scripts.get(asked.model, [self.usually])
        step = steps.pop(0) if len(steps) > 1 else steps[0]
        return step(asked) if callable(step) else step

    async def _answer(self, request, wire, asked, act):
        if act.status != 200 or act.raw is not None:
            await asyncio.sleep(act.delay)
            body = json.dumps(wire.refusal(act)) if act.raw is None else act.raw
            kind = {"{": "application/json", "d": "text/event-stream"}.get(body[:1], "text/html")
            return web.Response(text=body, status=act.status, headers=act.headers, content_type=kind)
        text, calls = _content(wire, asked, act)
        written = len(text) + sum(len(call.arguments) for call in calls)
        asked.billed = act.tokens or (len(asked.text.encode()) // 4, min(written // 4, asked.max_tokens or written))
        await asyncio.sleep(act.delay)
        while act.held_until and not act.held_until.is_set():  # noqa: ASYNC110 - another thread sets it
            await asyncio.sleep(0.1)
        if not asked.streamed:
            asked.answered_at = time.monotonic()
            if act.cut:
                request.transport.abort()
            return web.json_response(wire.whole(asked, act, text, calls), headers=act.headers)
        response = web.StreamResponse(headers={"Content-Type": "text/event-stream", **act.headers})
        with suppress(ConnectionError):
            await response.prepare(request)
            body, end = wire.stream(asked, act, text, calls)
            for event in body + end if not act.cut else body if act.cut == "whole" else body[: len(body) // 2]:
                await response.write(event if isinstance(event, bytes) else event.encode())
                await asyncio.sleep(act.chunk_delay)
            asked.answered_at = time.monotonic()
            if act.cut == "dropped":
                request.transport.abort()
        return response


def _content(wire, asked, act):
    """The reply's text and its tool calls."""
    if act.calls:
        return act.text or "", calls_made(asked, act, signed=bool(act.reasoning) or wire.always_signs)
    text = act.wrap.replace("{}", json.dumps(usual_reply(asked) | act.fields)) if act.text is None else act.text
    return ("", [Made("call_reply", asked.tool, text)]) if asked.tool else (text, [])


def _toml(value):
    if isinstance(value, dict):
        return "{ " + ", ".join(f"{json.dumps(key)} = {_toml(inner)}" for key, inner in value.items()) + " }"
    return json.dumps(value)
