"""Schemathesis, on the published OpenAPI document, with the names of things that exist."""

import pytest
import schemathesis
from hypothesis import HealthCheck, Phase, given, seed, settings
from schemathesis import GenerationMode
from schemathesis.specs.openapi.checks import response_schema_conformance

from calor.api.heat.bodies import SIGNAL
from tests.internals import ALL_ROUTES

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def schema(api):
    document = api.http.get(f"{api.root}/openapi.json").json()
    # Otherwise most invalid requests would merely lack their token.
    del document["security"], document["components"]["securitySchemes"]
    return schemathesis.openapi.from_dict(document)


@pytest.fixture(scope="module")
def names(api, furnish):
    return furnish(api)


# Deletions go last, so that the others find something.
@pytest.mark.parametrize(
    "route",
    sorted(ALL_ROUTES, key=lambda route: route.method == "DELETE"),
    ids=lambda route: f"{route.method} {route.prefix}{route.path}",
)
def test_no_generated_request_gets_a_server_error_or_an_undeclared_reply(api, schema, names, route):
    operation = schema[route.prefix + route.path.replace(":path}", "}")][route.method]
    modes = list(GenerationMode) if route.body not in (None, SIGNAL) else [GenerationMode.POSITIVE]

    for mode in modes:

        @seed(1)
        @settings(
            max_examples=12 if route.body or route.query else 2,
            phases=[Phase.generate],
            deadline=None,
            database=None,
            suppress_health_check=list(HealthCheck),
        )
        @given(operation.as_strategy(generation_mode=mode))
        def attempt(case):
            if isinstance(case.body, dict):
                case.body.pop("template_url", None)  # No generated address is ever fetched.
            made_up = dict(case.path_parameters)
            for real in (["tenant_id"], made_up) if len(made_up) > 1 else [made_up]:
                case.path_parameters = made_up | {key: names[key] for key in real}
                reply = case.call(api.root, headers={"X-Auth-Token": api.sdk.auth_token}, allow_redirects=False)
                assert reply.status_code < 500, reply.text
                assert reply.status_code != 401
                case.validate_response(reply, checks=[response_schema_conformance])

        attempt()
