"""Settings, and `calor admin`."""

import contextlib
import tomllib
from dataclasses import fields
from pathlib import Path

import pytest

from calor.server.config import Config, load
from tests.cli.served import ServedSandbox
from tests.internals import Limits

ROOT = Path(__file__).parents[2]


@pytest.fixture
def cloud(calor, monkeypatch):
    with contextlib.closing(ServedSandbox()) as cloud:
        calor.write("password", "sandbox-password\n")
        keystone = f'auth_url = "{cloud.url}/identity/v3", username = "service", password_file = "password"'
        calor.write("calor.toml", f'server.public_url = "https://calor.test/"\nkeystone = {{{keystone}}}\n')
        monkeypatch.setenv("CALOR_CONFIG", "calor.toml")
        yield cloud


def test_every_limit_can_be_set_from_the_environment():
    variables = {f"CALOR_LIMITS_{each.name.upper()}": "7" for each in fields(Limits) if each.compare}
    assert load(None, variables, sandbox=True).limits == Limits(*[7] * len(variables))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_settings_that_a_windows_editor_saved_are_read(tmp_path, encoding):
    (path := tmp_path / "calor.toml").write_bytes('[server]\r\nhidden_tags = ["é"]\r\n'.encode(encoding))
    assert load(path, {}, sandbox=True).server.hidden_tags == ("é",)


def test_variables_are_converted_to_their_settings_types():
    given = {"PORT": "0", "METRICS": "False", "PURGE_AFTER_DAYS": "1.5", "HIDDEN_TAGS": "a, b", "HOST": "10"}
    server = load(None, {f"CALOR_SERVER_{key}": value for key, value in given.items()}, sandbox=True).server
    assert (server.port, server.metrics, server.purge_after_days) == (0, False, 1.5)
    assert (server.hidden_tags, server.host) == (("a", "b"), "10")


@pytest.mark.parametrize(
    ("key", "value", "wanted"),
    [
        ("PORT", "65536", "from 0 to 65535"),
        ("PORT", "1.5", "a whole number"),
        ("METRICS", "yes", "true or false"),
        ("PURGE_AFTER_DAYS", "inf", "0 or more"),
        ("PURGE_AFTER_DAYS", "soon", "a number"),
    ],
)
def test_a_variable_of_the_wrong_kind_is_refused(calor, monkeypatch, key, value, wanted):
    monkeypatch.setenv(f"CALOR_SERVER_{key}", value)
    assert f"CALOR_SERVER_{key} must be {wanted}\n" in calor("admin check --sandbox", expect=2).err


def test_the_sample_is_valid_and_the_manual_has_every_setting():
    sample, guide = ROOT / "deploy/calor.toml", "".join(page.read_text() for page in ROOT.glob("docs/*.md"))
    assert load(sample, {}).server.public_url == tomllib.loads(sample.read_text())["server"]["public_url"]
    keys = [key.name for section in vars(Config()).values() for key in fields(section) if key.compare]
    assert [key for key in keys if f"`{key}`" not in guide] == []


def test_every_mistake_is_reported_with_its_place_and_without_its_value(calor, monkeypatch):
    text = 'server = {port = "hunter2", log_level = "loud"}\nkeystone.pasword = "hunter2"\nlimit.resources = 1\n'
    calor.write("bad.toml", text + 'fetch = {allowed_networks = ["10.0.0.0/8", "lan"], timeout_s = nan}\n')
    monkeypatch.setenv("CALOR_LIMITS_RESOURCES", "0")
    assert calor("admin check --config bad.toml -f json", expect=2).json["error"]["message"].splitlines() == [
        "bad.toml: limit is not a section; did you mean limits?",
        "bad.toml: server.port must be a whole number",
        "bad.toml: server.log_level must be one of debug, info, warning, error",
        "bad.toml: keystone.pasword is not a setting; did you mean password?",
        "bad.toml: fetch.allowed_networks item 2 must be an address, or a network such as 10.0.0.0/8",
        "bad.toml: fetch.timeout_s must be more than 0",
        "CALOR_LIMITS_RESOURCES must be more than 0",
    ]


@pytest.mark.parametrize(
    ("line", "text", "cause"),
    [
        ("serve", "", "Set keystone.auth_url, keystone.username, keystone.password"),
        ("serve", "[server", "not valid TOML"),
        ("serve --write-clouds x", "", "needs --sandbox"),
        ("serve --sandbox", 'keystone.username = "a"', "--sandbox has its own Keystone"),
        ("admin check --sandbox", 'server.host = "0.0.0.0"', "server.public_url is needed"),
        ("admin check --sandbox", 'server.public_url = "calor.test"', "must be an http or https URL"),
    ],
)
def test_settings_that_cannot_work_are_refused(calor, line, text, cause):
    calor.write("calor.toml", text)
    assert cause in calor(f"{line} --config calor.toml", expect=2).err


def test_check_tries_the_login_and_the_files(calor, cloud, monkeypatch):
    assert "Logged in as service" in calor("admin check").out
    monkeypatch.setenv("CALOR_KEYSTONE_USERNAME", "demo")
    assert "Could not log in" in calor("admin check", expect=5).err
    monkeypatch.setenv("CALOR_KEYSTONE_PROJECT_NAME", "demo")
    assert "needs the role service" in calor("admin check", expect=5).err
    assert "valid" in calor("admin check --offline").out
    assert "is not a folder" in calor("admin check --offline --state-dir password/state", expect=5).err
    monkeypatch.setenv("CALOR_SERVER_TLS_CERT", "password")
    assert "not a PEM certificate" in calor("admin check --offline", expect=4).err


def test_registering_twice_changes_nothing_and_another_service_is_replaced_only_when_asked(calor, cloud, monkeypatch):
    first = calor("admin register").out.splitlines()
    assert first[0] == "orchestration public: https://calor.test/v1/%(project_id)s (added)"
    writes = cloud.sandbox.requests.writes
    assert calor("admin register").out.count("(unchanged)") == len(first) == 6
    monkeypatch.setenv("CALOR_SERVER_PUBLIC_URL", "https://moved.test")
    assert "Add --replace" in calor("admin register", expect=4).err
    assert cloud.sandbox.requests.writes == writes
    assert calor("admin register --replace").out.count("(was https://calor.test/") == 6
    assert calor("admin register").out.count("(unchanged)") == 6
