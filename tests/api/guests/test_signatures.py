import random
from datetime import UTC, datetime
from urllib.parse import urlsplit

import pytest

from calor.api.cfn.replies import CfnError
from calor.api.cfn.signatures import Received, parameters, read_signed
from calor.types.guests import canonical_query, signature_v2

# The "get-vanilla" case of AWS's test suite for version 4.
KEY, NOW = "wJalrXUtnFEMI/K7MDENG+bPxRfiCYEXAMPLEKEY", datetime(2015, 8, 30, 12, 36, tzinfo=UTC).timestamp()
V4 = {
    "verb": "GET",
    "path": "/",
    "query": "",
    "host": "example.amazonaws.com",
    "x-amz-date": "20150830T123600Z",
    "authorization": "AWS4-HMAC-SHA256 Credential=AKIDEXAMPLE/20150830/us-east-1/service/aws4_request, "
    "SignedHeaders=host;x-amz-date, Signature=5fa00fa31553b73ebf1942676e86291e8372ff2a2260956d9b8aae1d763fbf31",
}
PIECES = [*"%&=/;, +\0\xff\n9", "%00", "%ff", "%zz", "&Expires=", "&Timestamp=0001-01-01T00:00:00+23:59", "9" * 5000]
PIECES += ["&X-Amz-Algorithm=AWS4-HMAC-SHA256", "&Signature=", "Credential=", "&X-Amz-Expires=-1", "٣"]


def v2(url):
    parts = urlsplit(url)
    params = {"AWSAccessKeyId": "AKIDEXAMPLE", "SignatureVersion": "2", "Timestamp": "2015-08-30T12:36:00Z", "A": "é b"}
    query = canonical_query(
        [*params.items(), ("Signature", signature_v2(KEY, "GET", parts.netloc, parts.path, params))]
    )
    return {"verb": "GET", "path": parts.path, "query": query, "host": parts.netloc}


def meaning(fields, public_url="http://public.test"):
    """What a request asks for, if its signature is accepted."""
    request = Received(fields["verb"], fields["path"], fields["query"], fields, b"")
    try:
        signed = read_signed(request, parameters(request), NOW)
    except CfnError as error:
        assert error.status in (400, 403)
        return None
    # The key's id picks the secret, so another id never has this one.
    is_genuine = signed.matches(KEY, public_url) and signed.access_key == "AKIDEXAMPLE"
    return (request.verb, request.raw_path, signed.params) if is_genuine else None


def test_a_published_signature_of_version_4_is_accepted():
    assert meaning(V4) == ("GET", "/", {})


def test_a_request_may_come_through_a_proxy_that_changes_its_host_and_path():
    forwarded = v2("https://cloud.test/heat/cfn/v1/") | {"host": "10.0.0.1:8004", "path": "/cfn/v1/"}

    assert meaning(forwarded, "https://cloud.test/heat")
    assert not meaning(forwarded)


@pytest.mark.parametrize("sound", [V4, v2("http://calor.test/cfn/v1/")], ids=["v4", "v2"])
def test_no_damage_to_a_request_crashes_the_parser_or_gets_another_request_accepted(sound):
    chance, asked = random.Random(4), meaning(sound)
    for _ in range(4000):
        fields = dict(sound)
        for name in chance.choices(list(fields), k=chance.randint(1, 3)):
            at = chance.randint(0, len(fields[name]))
            fields[name] = fields[name][:at] + chance.choice([*PIECES, ""]) + fields[name][at + chance.randint(0, 8) :]

        assert meaning(fields) in (None, asked), fields
