"""`calor template` prints what is deployed."""

import pytest
import yaml

from tests.review.support import HIDDEN, group, nova_server
from tests.world import hot, resource

MAIN = """\
# Café: the shop
heat_template_version: 2021-04-16
parameters:
  size: {type: number, default: 1}
  key:
    type: string
    hidden: true
    default: d3fault-secret  # for trials
  token: {type: string, hidden: true}
resources:
  inner: {type: parts/inner.yaml}
  script: {type: OS::Heat::Value, properties: {value: {get_file: boot.sh}}}
"""
INNER = hot({"nets": group(2, resource("OS::Neutron::Net"))}, parameters={"pw": HIDDEN | {"default": "inn3r-secret"}})
SECRETS = ("d3fault-secret", "inn3r-secret", "t0ken-secret")


def deploy(calor):
    calor.write("t.yaml", MAIN)
    calor.write("parts/inner.yaml", INNER)
    calor.write("boot.sh", "#!/bin/sh\n\techo hi\n")
    calor.write("env.yaml", {"parameters": {"size": 2, "token": "t0ken-secret"}})


def test_the_template_files_and_environment_are_printed_without_secrets(calor):
    deploy(calor)
    calor("up NAME -t t.yaml -e env.yaml")
    calor.write("t.yaml", hot())

    printed = calor("template NAME")

    assert printed.out == MAIN.replace("d3fault-secret", '"******"')
    assert "Secrets are masked" in printed.err and "boot.sh" in printed.err
    assert calor("template NAME --as-written").out == MAIN
    assert calor("template NAME --file boot.sh").out == "#!/bin/sh\n\techo hi\n"
    assert yaml.safe_load(calor("template NAME --environment").out)["parameters"] == {"size": 2, "token": "******"}
    assert yaml.safe_load(calor("template NAME inner").out)["resources"] == INNER["resources"]
    assert yaml.safe_load(calor("template NAME inner/nets").out)["resources"].keys() == {"0", "1"}
    everything = calor("template NAME -f json").out + calor("template NAME inner -f json").out
    assert [each for each in SECRETS if each in everything] == []
    assert "t0ken-secret" not in calor("template NAME --as-written -f json").out
    assert "did you mean `inner`" in calor("template NAME iner", expect=4).err
    assert "boot.sh" in calor("template NAME --file nothing", expect=4).err


def test_after_a_failed_update_it_says_that_the_objects_may_not_match(shell):
    shell.write("t.yaml", hot({"a": resource("OS::Heat::TestResource", fail=True)}))
    shell("up s --sandbox -t t.yaml", expect=1)

    assert "CREATE_FAILED" in shell("template s --sandbox").err


@pytest.mark.slow
def test_a_reader_sees_no_secret_in_the_template_or_the_properties(shell, server_of_readers):
    deploy(shell)
    template = yaml.safe_load(MAIN)
    template["resources"]["web"] = group(0, nova_server(admin_pass="l1teral-secret"))
    shell.write("t.yaml", template)
    shell("up read -t t.yaml -e env.yaml --remote --os-cloud calor")
    reader = "--remote --os-cloud calor-reader"

    seen = "".join(
        shell(f"{line} -f json {reader}").out for line in ("template read", "template read web", "show read")
    )

    assert "OS::Nova::Server" in seen and [each for each in (*SECRETS, "l1teral-secret") if each in seen] == []
    assert "member role" in shell(f"template read --as-written {reader}", expect=4).err


@pytest.fixture
def server_of_readers(request, shell, monkeypatch):
    monkeypatch.setenv("OS_CLIENT_CONFIG_FILE", str(request.getfixturevalue("server").clouds_file))
