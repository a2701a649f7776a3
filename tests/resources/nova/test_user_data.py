"""The three formats of user data, as cloud-init takes them apart."""

import email
import json
import subprocess
from urllib.parse import unquote

import pytest

from calor.resources.nova.server.user_data import compose

METADATA = {"AWS::CloudFormation::Init": {"config": {}}}


def parts(text):
    found = email.message_from_string(text).get_payload()
    return {part.get_filename(): (part.get_content_type(), part.get_payload(decode=True).decode()) for part in found}


def boot(user_data, root):
    """Do what cloud-init does with the parts, under another root."""

    def moved(script):
        return script.replace("/var/", f"{root}/var/")

    found, handler = parts(user_data), {}
    (root / "var/log").mkdir(parents=True)
    exec(moved(found["part-handler.py"][1]), handler)
    handler["handle_part"](None, "__begin__", None, None)
    for name, (kind, text) in found.items():
        if kind in handler["list_types"]():
            handler["handle_part"](None, kind, name, text)
    [runner] = [text for kind, text in found.values() if kind == "text/x-shellscript"]
    return subprocess.run(["sh", "-c", moved(runner)], capture_output=True, text=True)


def test_raw_user_data_is_passed_as_it_is():
    assert compose("#cloud-config\n", "RAW", metadata=METADATA) == "#cloud-config\n"


@pytest.mark.parametrize("status", [0, 3])
def test_the_script_and_the_metadata_land_where_cfntools_look_and_the_script_runs(tmp_path, status):
    script = f"#!/bin/sh\necho héllo\nexit {status}\n"

    result = boot(compose(script, "HEAT_CFNTOOLS", metadata=METADATA), tmp_path)

    for folder in ("var/lib/heat-cfntools", "var/lib/cloud/data"):
        assert (tmp_path / folder / "cfn-userdata").read_text() == script
        assert json.loads((tmp_path / folder / "cfn-init-data").read_text()) == METADATA
    assert result.returncode == status
    assert "héllo" in (tmp_path / "var/log/heat-provision.log").read_text()
    assert (tmp_path / "var/lib/heat-cfntools/provision-finished").exists() == (status == 0)


def test_user_data_that_is_no_script_is_not_run(tmp_path):
    result = boot(compose(f"#cloud-config\ntouch {tmp_path}/ran\n", "HEAT_CFNTOOLS", metadata={}), tmp_path)

    assert result.returncode == 0
    assert not (tmp_path / "ran").exists()


def test_cfntools_are_linked_from_wherever_they_are_installed(tmp_path):
    linker = tmp_path / "cfn-create-aws-symlinks"
    linker.write_text('#!/bin/sh\necho "$@"\n')
    linker.chmod(0o700)
    _, hook = parts(compose("", "HEAT_CFNTOOLS", metadata={}))["boothook.sh"]

    result = subprocess.run(["/bin/sh", "-c", hook], env={"PATH": str(tmp_path)}, capture_output=True, text=True)

    assert result.stdout == f"--source {tmp_path}\n"


def test_the_admin_user_and_the_metadata_server_are_passed_on():
    found = parts(compose("", "HEAT_CFNTOOLS", metadata={}, admin_user="ops", metadata_url="http://127.0.0.1:8000/v1/"))

    assert json.loads(found["cloud-config"][1].removeprefix("#cloud-config"))["user"] == {"name": "ops"}
    assert found["cfn-metadata-server"][1] == "http://127.0.0.1:8000/v1/"
    assert "cfn_region_endpoint = 127.0.0.1" in found["cfn-boto-cfg"][1]


def test_a_software_config_server_gets_its_own_parts_beside_the_metadata():
    multipart = (
        'Content-Type: multipart/mixed; boundary="b"\n\n--b\nContent-Type: text/x-shellscript\n'
        'Content-Disposition: attachment; filename="mine"\n\n#!/bin/sh\n--b--\n'
    )

    found = parts(compose(multipart, "SOFTWARE_CONFIG", metadata=METADATA))

    assert found["mine"] == ("text/x-shellscript", "#!/bin/sh")
    assert json.loads(found["cfn-init-data"][1]) == METADATA
    assert parts(compose("#!/bin/sh", "SOFTWARE_CONFIG", metadata={}))[None] == ("text/plain", "#!/bin/sh")


@pytest.mark.parametrize("header", ["", "Content-Transfer-Encoding: 8bit\n", "Content-Transfer-Encoding: 7bit\n"])
@pytest.mark.parametrize("charset", ["", '; charset="us-ascii"', "; charset=utf-8"])
def test_a_handwritten_part_keeps_its_characters_outside_ascii(header, charset):
    script = "#!/bin/sh\necho naïve ✓"
    multipart = (
        f'Content-Type: multipart/mixed; boundary="b"\n\n--b\nContent-Type: text/x-shellscript{charset}\n{header}'
        f'Content-Disposition: attachment; filename="mine"\n\n{script}\n--b--\n'
    )

    assert parts(compose(multipart, "SOFTWARE_CONFIG", metadata={}))["mine"] == ("text/x-shellscript", script)


def test_an_ignition_config_gets_the_metadata_as_files():
    document = json.loads(compose('{"ignition": {"version": "3.0.0"}}', "SOFTWARE_CONFIG", metadata=METADATA))

    first, _ = document["storage"]["files"]
    assert first["path"] == "/var/lib/heat-cfntools/cfn-init-data"
    assert json.loads(unquote(first["contents"]["source"].removeprefix("data:,"))) == METADATA
