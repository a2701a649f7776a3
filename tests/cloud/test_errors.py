"""Each service words its errors in its own way."""

import json

import pytest

from calor.cloud.errors import CloudError


@pytest.mark.parametrize(
    ("body", "message", "kind"),
    [
        ({"badRequest": {"code": 400, "message": "Nova"}}, "Nova", ""),
        ({"NeutronError": {"type": "InUse", "message": "Neutron", "detail": ""}}, "Neutron", "InUse"),
        ({"faultcode": "Client", "faultstring": "Octavia", "debuginfo": None}, "Octavia", ""),
        ({"code": 400, "title": "Bad Request", "description": "Barbican"}, "Barbican", ""),
        ({"error_message": {"faultcode": "Client", "faultstring": "Aodh", "debuginfo": None}}, "Aodh", ""),
        ({"error_message": "Aodh"}, "Aodh", ""),
        ({"code": 409, "type": "duplicate_zone", "message": "Designate"}, "Designate", "duplicate_zone"),
        ({"code": 413, "type": "over_quota"}, "over quota", "over_quota"),
        ({"type": "invalid", "errors": {"errors": [{"message": "a"}, {"message": "b"}]}}, "a; b", "invalid"),
        ({"errors": {"errors": 3}}, '{"errors": {"errors": 3}}', ""),
    ],
)
def test_an_error_gives_the_services_own_message(body, message, kind):
    error = CloudError.from_reply(400, json.dumps(body).encode(), "")

    assert (error.message, error.kind) == (message, kind)
