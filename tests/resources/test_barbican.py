"""Secrets, containers and orders."""

import json
import uuid
from contextlib import closing

import pytest
from cryptography.hazmat.primitives import serialization

from calor.cloud.errors import NoReply
from calor.cloud.transport import Received
from calor.engine import intents
from calor.resources.barbican.base import payload_of
from calor.resources.barbican.containers import secrets_in
from calor.resources.barbican.order import ORDERS
from calor.resources.barbican.users import consumers_of
from tests.cloud.front import answer, edited, put_in_front
from tests.crashing import crash_then_down, down_through_crashes, up_through_crashes
from tests.internals import SECRET_CONTAINERS, SECRETS
from tests.resources.offline import complaints
from tests.server.serving import Web
from tests.world import attr, hot, ref, resource

SECRET, ORDER = "OS::Barbican::Secret", "OS::Barbican::Order"
BINARY = {"payload_content_type": "application/octet-stream", "payload_content_encoding": "base64"}
AES = {"type": "key", "algorithm": "aes", "bit_length": 256}


class Vault:
    """What Barbican holds under one test's name."""

    def __init__(self, world):
        self.world, self.name = world, f"t{uuid.uuid4().hex[:8]}"

    def refs(self, api):
        listed = self.world.list(api, limit=100)
        return sorted(each[api.id_key] for each in listed if self.name in (each.get("meta", each)["name"] or ""))

    def everything(self):
        return sorted(each for api in (SECRETS, SECRET_CONTAINERS, ORDERS) for each in self.refs(api))

    def payload(self, secret):
        return self.world.run(payload_of(self.world.cloud, secret))

    def store(self, payload):
        fields = {"name": self.name, "payload": payload, "payload_content_type": "text/plain"}
        return self.world.run(SECRETS.create(self.world.cloud, fields))["secret_ref"]


@pytest.fixture
def vault(world):
    world.needs("key-manager")
    vault = Vault(world)
    yield vault
    for api in (SECRET_CONTAINERS, SECRETS):
        for each in vault.refs(api):
            world.run(api.delete(world.cloud, each))


def outputs(**values):
    return {name: {"value": value} for name, value in values.items()}


def keyring(name, payload="first"):
    key = {"private_key_ref": ref("text"), "private_key_passphrase_ref": ref("empty")}
    notes = {"algorithm": "aes", "bit_length": 8, "mode": "cbc", "expiration": "2099-01-01T00:00:00"}
    resources = {
        "text": resource(SECRET, name=f"{name} 100%+", payload=payload, secret_type="passphrase"),
        "binary": resource(SECRET, name=name, payload="/wA=", **BINARY, **notes),
        "empty": resource(SECRET),
        "generic": resource("OS::Barbican::GenericContainer", name=name, secrets=[{"name": "a", "ref": ref("text")}]),
        "certificate": resource("OS::Barbican::CertificateContainer", certificate_ref=ref("binary"), **key),
        "rsa": resource("OS::Barbican::RSAContainer", public_key_ref=ref("binary"), **key),
    }
    payloads = {each: attr(each, "decrypted_payload") for each in ("text", "binary", "empty")}
    of_rsa = {each: attr("rsa", each) for each in ("status", "container_ref", "secret_refs", "consumers")}
    return hot(resources, outputs=outputs(ref=ref("text"), **payloads, **of_rsa))


def ids(stack):
    return {name: each["physical_id"] for name, each in stack.resources().items()}


@pytest.mark.real_service
def test_containers_follow_a_secret_that_is_replaced(world, vault):
    stack = world.stack(vault.name).up(keyring(vault.name, "s3cr3t-one"))

    made = ids(stack)
    key = {"private_key": made["text"], "private_key_passphrase": made["empty"]}
    assert stack.outputs() == {
        "ref": made["text"],
        "text": "s3cr3t-one",
        "binary": "/wA=",
        "empty": None,
        "status": "ACTIVE",
        "container_ref": made["rsa"],
        "consumers": [],
        "secret_refs": {"public_key": made["binary"], **key},
    }
    binary = world.get(SECRETS, made["binary"])
    assert [binary[each] for each in ("algorithm", "bit_length", "mode")] == ["aes", 8, "cbc"]
    assert (binary["expiration"][:10], vault.payload(made["binary"])) == ("2099-01-01", b"\xff\x00")
    assert world.get(SECRETS, made["text"])["secret_type"] == "passphrase"
    assert secrets_in(world.get(SECRET_CONTAINERS, made["certificate"])) == {"certificate": made["binary"], **key}
    assert stack.actions(keyring(vault.name, "s3cr3t-one")) == {}

    changed = keyring(vault.name, "s3cr3t-two")
    plan = stack.plan(changed)
    stack.up(changed)

    assert {name: change["action"] for name, change in plan.items()} == dict.fromkeys(
        ("text", "generic", "certificate", "rsa"), "replace"
    )
    assert "s3cr3t" not in json.dumps(plan) + repr(world.installation.store.events_of(stack.id))
    held = secrets_in(world.get(SECRET_CONTAINERS, stack.physical_id("generic")))
    assert vault.payload(held["a"]) == b"s3cr3t-two"
    assert vault.everything() == sorted(ids(stack).values())
    stack.down()
    assert vault.everything() == []


@pytest.mark.real_service
def test_secrets_and_containers_are_made_and_deleted_once_through_crashes(world, vault):
    stack = up_through_crashes(world.stack(vault.name), keyring(vault.name))
    assert vault.everything() == sorted(ids(stack).values())

    down_through_crashes(stack)
    assert vault.everything() == []

    for request in ("POST .*/secrets$", "POST .*/containers$"):
        crash_then_down(world.stack(vault.name), keyring(vault.name), request)
        assert vault.everything() == []


@pytest.mark.real_service
def test_after_a_lost_request_a_secret_of_the_same_name_is_not_taken_over(world, vault, monkeypatch):
    send, theirs = world.cloud.transport.send, []

    async def someone_else_gets_there(method, url, headers, body):
        if method == "POST" and url.endswith("/secrets") and not theirs:
            theirs.append(json.loads((await send(method, url, headers, body.replace(b"ours", b"theirs"))).body))
            raise NoReply("timed out")
        return await send(method, url, headers, body)

    monkeypatch.setattr(world.cloud.transport, "send", someone_else_gets_there)
    monkeypatch.setattr(intents, "LANDING_S", 0.5)

    stack = world.up(hot({"secret": resource(SECRET, name=vault.name, payload="ours")}))

    assert vault.payload(stack.physical_id("secret")) == b"ours"
    stack.down()
    assert vault.everything() == [theirs[0]["secret_ref"]]


@pytest.mark.real_service
def test_a_reference_is_looked_up_in_the_clouds_own_barbican_whatever_host_it_names(world, vault):
    secret = vault.store("kept")
    with closing(Web()) as web:
        elsewhere = f"{web.url}/v1/secrets/{secret.rpartition('/')[2]}"
        resources = {
            "box": resource("OS::Barbican::GenericContainer", secrets=[{"name": "a", "ref": elsewhere}]),
            "outside": {"type": SECRET, "external_id": elsewhere},
        }

        stack = world.up(hot(resources, outputs=outputs(payload=attr("outside", "decrypted_payload"))))

        assert secrets_in(world.get(SECRET_CONTAINERS, stack.physical_id("box"))) == {"a": secret}
        assert stack.outputs() == {"payload": "kept"}
        stack.down()
        assert (web.seen, vault.everything()) == ([], [secret])


@pytest.mark.real_service
def test_a_secret_that_an_image_needs_is_neither_deleted_nor_replaced(world, vault):
    def template(payload):
        return hot({"key": resource(SECRET, name=vault.name, payload=payload)})

    stack = world.up(template("first"))
    key, image = stack.physical_id("key"), str(uuid.uuid4())
    consumer = {"service": "image", "resource_type": "image", "resource_id": image}
    world.call("key-manager", "POST", f"{SECRETS.url(key)}/consumers", consumer)

    for errors in (stack.errors(template("second")), stack.propose_deletion().plan.errors):
        [error] = errors
        assert f"used by image {image}" in str(error)
    stack.down(ignore=["in-use"], expect="DELETE_FAILED")

    assert (image in stack.reason, vault.payload(key)) == (True, b"first")
    world.call("key-manager", "DELETE", f"{SECRETS.url(key)}/consumers", consumer)
    stack.down()
    assert vault.everything() == []


@pytest.mark.real_service
def test_a_plan_warns_of_the_containers_and_consumers_that_are_not_the_stacks(world, vault):
    def holding(secret):
        return resource("OS::Barbican::GenericContainer", name=vault.name, secrets=[{"name": "a", "ref": secret}])

    def users():
        found = stack.propose_deletion().plan.findings["outside_users"]
        return {(each["address"], each["kind"], each["stack"], each["effect"]) for each in found}

    stack = world.up(hot({"key": resource(SECRET, name=vault.name, payload="a"), "box": holding(ref("key"))}))
    assert users() == set()

    other = world.up(hot({"box": holding(stack.physical_id("key"))}))
    consumers = f"{SECRET_CONTAINERS.url(stack.physical_id('box'))}/consumers"
    world.call("key-manager", "POST", consumers, {"name": "vpn", "URL": "urn:vpn:1"})

    assert users() == {("key", "container", other.name, "detached"), ("box", "consumer", None, "detached")}
    stack.down()


@pytest.mark.real_service
def test_a_plan_warns_of_a_listener_that_serves_the_certificate(world, vault, monkeypatch):
    world.needs("load-balancer")
    stack = world.up(hot({name: resource(SECRET, name=vault.name, payload="a") for name in ("main", "sni", "idle")}))
    main, sni = stack.physical_id("main"), stack.physical_id("sni")
    listener = {"id": "a", "name": "https", "default_tls_container_ref": main, "sni_container_refs": [f"{sni}/"]}
    send = world.cloud.transport.send

    async def with_listener(method, url, headers, body):
        if url.endswith("/lbaas/listeners"):
            return Received(200, {}, json.dumps({"listeners": [listener]}).encode())
        return await send(method, url, headers, body)

    monkeypatch.setattr(world.cloud.transport, "send", with_listener)

    found = stack.propose_deletion().plan.findings["outside_users"]

    assert {(each["address"], each["name"]) for each in found} == {("main", "https"), ("sni", "https")}


def orders(bit_length=256):
    resources = {
        "key": resource(ORDER, **AES | {"bit_length": bit_length}, mode="cbc"),
        "pair": resource(ORDER, type="asymmetric", algorithm="rsa", bit_length=2048, pass_phrase="open sesame"),
    }
    of_pair = {each: attr("pair", each) for each in ("public_key", "private_key", "certificate", "order_ref")}
    return hot(resources, outputs=outputs(key=attr("key", "secret_ref"), **of_pair))


@pytest.mark.real_service
def test_orders_generate_keys_once_through_crashes_and_the_keys_outlive_them(world, vault):
    stack = up_through_crashes(world.stack(vault.name), orders())

    values = stack.outputs()
    private = serialization.load_pem_private_key(values["private_key"].encode(), b"open sesame")
    assert private.public_key() == serialization.load_pem_public_key(values["public_key"].encode())
    assert (values["order_ref"], values["certificate"]) == (stack.physical_id("pair"), None)
    assert len(vault.payload(values["key"])) == 32

    assert stack.actions(orders(128)) == {"key": "replace"}
    assert len(vault.payload(stack.up(orders(128)).outputs()["key"])) == 16
    assert vault.refs(ORDERS) == sorted(ids(stack).values())
    assert values["key"] in repr(world.installation.store.events_of(stack.id))

    down_through_crashes(stack)
    # Two single keys, and the pair with its passphrase.
    assert (vault.refs(ORDERS), len(vault.refs(SECRETS))) == ([], 5)
    crash_then_down(world.stack(vault.name), hot({"key": resource(ORDER, **AES)}), "POST .*/orders$")
    assert vault.refs(ORDERS) == []


@pytest.mark.real_service
def test_an_order_that_cannot_be_filled_fails_with_barbicans_reason(world, vault):
    stack = world.stack(vault.name)

    stack.up(hot({"key": resource(ORDER, **AES | {"algorithm": "rot13"})}), expect="CREATE_FAILED")

    assert world.get(ORDERS, stack.physical_id("key"))["error_reason"] in stack.reason


@pytest.mark.parametrize(
    ("definition", "expected"),
    [
        (resource(SECRET, payload_content_type="text/plain"), "needs a payload"),
        (resource(SECRET, payload="s3cr3t", payload_content_type="application/octet-stream"), "_encoding"),
        (resource(SECRET, payload="s3cr3t", payload_content_encoding="base64"), "has an encoding"),
        (resource(SECRET, payload="s3cr3t", **BINARY), "not base64"),
        (resource(ORDER, type="certificate"), "no longer takes certificate orders"),
        (resource(ORDER, **AES, subject_dn="CN=a"), "subject_dn"),
        (resource(ORDER, **AES, pass_phrase="s3cr3t"), "Only an asymmetric order"),
        (resource(ORDER, type="key", algorithm="aes"), "bit_length"),
        (resource(SECRET, payload=" \n"), "only white space"),
        (resource(SECRET, bit_length=0), "from 1 to 32767"),
        (resource(SECRET, name="s3cr3t" * 50), "at most 255 characters in name"),
        (resource(ORDER, **AES | {"bit_length": 65536}), "from 1 to 32767"),
        (resource(ORDER, **AES | {"bit_length": 250}), "multiple of 8"),
        (resource("OS::Barbican::RSAContainer", private_key_ref="a"), "needs public_key_ref"),
        (resource("OS::Barbican::CertificateContainer", private_key_ref="a"), "needs certificate_ref"),
        (resource("OS::Barbican::RSAContainer", public_key_ref="a", private_key_ref="a"), "same secret twice"),
    ],
)
def test_what_barbican_would_refuse_is_refused_beforehand_without_showing_a_payload(definition, expected):
    [complaint] = complaints(definition)

    assert expected in complaint
    assert "s3cr3t" not in complaint


@pytest.mark.parametrize("status", [404, 405])
def test_a_barbican_from_before_consumers_lists_none(world, status):
    def with_barbican(body):
        endpoint = body["token"]["catalog"][0]["endpoints"][0] | {"url": "http://127.0.0.1:1/v1", "interface": "public"}
        body["token"]["catalog"].append({"type": "key-manager", "name": "barbican", "endpoints": [endpoint]})

    front, refusal = put_in_front(world), answer(status, {"code": status, "title": "No", "description": "Not here"})
    front.before = lambda method, path: refusal if path.endswith("/consumers") else None
    front.after = lambda method, path, reply: edited(reply, with_barbican)

    assert world.run(consumers_of(world.cloud, f"http://127.0.0.1:1/v1/secrets/{uuid.uuid4()}")) == []
