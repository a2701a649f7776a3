"""Which cloud and which state a client uses."""

import socket
import subprocess
import sys

import pytest

import calor as library
from tests.cli.test_clouds import auth
from tests.library.support import SECRET, value
from tests.world import hot, resource

NETWORK = hot({"lan": resource("OS::Neutron::Net", name="lan")})


@pytest.mark.parametrize(
    ("given", "said"),
    [
        ({"cloud": ""}, "cloud must be"),
        ({"cloud": "prod", "sandbox": True}, "different clouds"),
        ({"state": ""}, "state must be"),
        ({"state": f"ftp://me:{SECRET}@host"}, "cannot be used"),
        ({"state": "swift://c", "state_key_from": SECRET}, "env:VARIABLE"),
        ({"home": "swift://c"}, "not a URL"),
        ({"wait_s": float("nan")}, "number of seconds"),
        ({"server": "calor.example.org"}, "begins with http"),
        ({"server": ""}, "server must be"),
        ({"remote": True, "sandbox": True}, "is local"),
        ({"remote": True, "state": "local"}, "keeps its own state"),
    ],
)
def test_settings_that_make_no_sense_are_refused(calor, given, said):
    with pytest.raises(library.UsageError, match=said) as raised:
        library.connect(**given)

    assert SECRET not in str(raised.value)


@pytest.mark.parametrize(("variable", "text"), [("CALOR_STATE", ""), ("CALOR_HOME", "swift://c")])
def test_a_broken_variable_does_not_lead_to_the_local_state(calor, monkeypatch, variable, text):
    monkeypatch.setenv(variable, text)

    with pytest.raises(library.UsageError, match=variable):
        library.connect(sandbox=True)


def test_a_clients_repr_has_no_password(calor):
    assert SECRET not in repr(library.connect(state=f"postgresql://me:{SECRET}@127.0.0.1/db"))


def test_without_a_cloud_nothing_is_made(calor):
    with pytest.raises(library.Unavailable, match="No cloud is configured"):
        library.connect().up("s", NETWORK)


def test_home_takes_the_place_of_the_variable(calor, monkeypatch):
    client = library.connect(sandbox=True, home="own")
    monkeypatch.chdir(calor.folder.parent)
    client.up("s", value(1))

    assert calor("list -f json").json == []
    assert library.connect(sandbox=True, home=calor.folder / "own").outputs("s") == {"v": 1}


@pytest.mark.slow
def test_a_shared_state_is_the_one_that_the_commands_use(team, monkeypatch):
    reader = library.connect()
    team.up(value("by a command"))
    assert reader.outputs("s") == {"v": "by a command"}

    team.new_home()
    library.connect().up("s", value("from Python"))

    assert team("outputs s v").out == "from Python\n" and reader.outputs("s") == {"v": "from Python"}
    with pytest.raises(library.NoSuchStack):
        library.connect(state="local").outputs("s")
    monkeypatch.setenv("CALOR_STATE_KEY", "another passphrase altogether")
    with pytest.raises(library.Unavailable) as raised:
        library.connect().outputs("s")
    assert raised.value.code == "state"


@pytest.mark.slow
def test_a_client_stays_in_its_cloud_when_the_variables_change(team, monkeypatch):
    staging = team.add_cloud("staging")
    client = library.connect(state="local")

    monkeypatch.setenv("OS_CLOUD", "staging")
    client.up("s", NETWORK)
    assert "lan" in team.server.networks() and "lan" not in staging.networks()

    monkeypatch.setenv("OS_REGION_NAME", "RegionTwo")
    with pytest.raises(library.UsageError, match="OS_REGION_NAME changed"):
        client.down("s", allow="destroys-data")


@pytest.mark.slow
def test_a_server_is_found_in_the_catalogue(calor, server, monkeypatch, name):
    monkeypatch.setenv("OS_CLIENT_CONFIG_FILE", str(server.clouds_file))

    library.connect("calor", remote=True).up(name, value(1))

    assert server.user().call("GET", f"/stacks/{name}").json()["stack"]["stack_status"] == "CREATE_COMPLETE"
    assert not (calor.folder / "state").exists()


@pytest.mark.slow
def test_a_login_that_fails_prints_nothing(calor):
    program = "import calor\ntry: calor.connect('off').plan('s', {})\nexcept calor.Unavailable: raise SystemExit(7)"
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        calor.write("clouds.yaml", {"clouds": {"off": {"auth": auth(f"http://127.0.0.1:{deaf.getsockname()[1]}")}}})

        done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)

    assert (done.returncode, done.stdout, done.stderr) == (7, "", "")
