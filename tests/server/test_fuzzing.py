"""Schemathesis, seeded, on every operation of the OpenAPI document, with valid and invalid requests."""

from collections import Counter

import schemathesis
from hypothesis import HealthCheck, Phase, given, seed, settings
from hypothesis import strategies as st
from schemathesis import GenerationMode
from schemathesis.checks import not_a_server_error
from schemathesis.specs.openapi.checks import content_type_conformance, response_schema_conformance

from tests.protocols.cast import Cast
from tests.server.harness import serving

CHECKS = [not_a_server_error, content_type_conformance, response_schema_conformance]


def fuzz(served, operation, statuses):
    # A random id is never found, so half of the requests get a real one.
    real = served.finished() if "{debate_id}" in operation.path else None
    takes_input = operation.body or operation.query or operation.path_parameters
    modes = list(GenerationMode) if operation.body or operation.query else [GenerationMode.POSITIVE]

    @seed(1789)
    @settings(
        max_examples=40 if operation.body else 12 if takes_input else 1,
        phases=[Phase.generate],
        suppress_health_check=list(HealthCheck),
    )
    @given(st.one_of([operation.as_strategy(generation_mode=mode) for mode in modes]), st.booleans())
    def attempt(case, existing):
        if real and existing:
            case.path_parameters = {"debate_id": real}
        reply = case.call(base_url=served.url, headers=served.headers())
        statuses[reply.status_code] += 1
        case.validate_response(reply, checks=CHECKS)

    attempt()


def test_no_request_brings_a_server_error_or_a_reply_of_another_shape(bench, server, caplog):
    Cast(server)
    bench.configure('[search]\nbackend = "none"')
    statuses = Counter()
    with serving() as served:
        # Told of the token, Schemathesis would spend its invalid requests on leaving it out.
        document = served.get("/openapi.json").json() | {"security": []}
        for operation in schemathesis.openapi.from_dict(document).get_all_operations():
            fuzz(served, operation.ok(), statuses)
    assert {200, 201, 400, 404, 409} <= set(statuses)
    assert [record.getMessage() for record in caplog.records if record.levelname == "ERROR"] == []
