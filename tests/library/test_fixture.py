"""The pytest plug-in, as a project that has calor installed meets it, and the client behind its fixture."""

import shutil
import tempfile

import pytest

import calor as library
from tests.cli.shell import EXAMPLES
from tests.library.support import APP, FAILING, SECRET, pausing, value, volume
from tests.world import hot, resource

pytest_plugins = ["pytester"]


@pytest.fixture
def run(pytester, monkeypatch):
    """Runs pytest in a process of its own, with only the plug-in that calor's entry point names."""
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
    return lambda *flags: pytester.runpytest_subprocess("-p", "calor", "-W", "error", *flags)


@pytest.mark.slow
def test_the_plugin_can_be_left_out(pytester):
    pytester.makepyfile("def test_it(calor_sandbox): pass")

    pytester.runpytest_subprocess("-p", "no:calor").stdout.fnmatch_lines(["*fixture 'calor_sandbox' not found"])


@pytest.mark.slow
def test_the_example_passes(pytester, run):
    shutil.copytree(EXAMPLES, pytester.path / "examples")

    run("examples/testing").assert_outcomes(passed=2)


@pytest.mark.slow
def test_a_run_that_does_not_use_the_fixture_imports_almost_nothing(pytester):
    pytester.makepyfile("""
        import sys

        def test_it(pytestconfig):
            assert pytestconfig.pluginmanager.has_plugin("calor")
            assert {name for name in sys.modules if name.startswith("calor")} == {"calor", "calor.pytest_plugin"}
    """)

    pytester.runpytest_subprocess().assert_outcomes(passed=1)


@pytest.mark.slow
def test_each_test_has_its_own_sandbox_and_state_whatever_the_user_has_set(pytester, run, monkeypatch):
    home, scratch = pytester.path / "home", pytester.mkdir("scratch")
    variables = {"CALOR_HOME": home, "CALOR_STATE": "swift://prod", "OS_CLOUD": "no-such-cloud", "TMPDIR": scratch}
    for name, text in variables.items():
        monkeypatch.setenv(name, str(text))
    pytester.makefile(".yaml", app=APP)
    pytester.makepyfile("""
        import pytest

        @pytest.mark.parametrize("again", range(2))
        def test_it(calor_sandbox, again):
            result = calor_sandbox.up("s", "app.yaml")
            assert result.plan.action == "create"
            assert [each["id"] for each in calor_sandbox.objects("networks", tags=["one"])] == [result.outputs["id"]]
    """)

    run().assert_outcomes(passed=2)

    assert not home.exists() and list(scratch.iterdir()) == []


@pytest.mark.slow
def test_a_failure_shows_the_templates_line_and_no_secret(pytester, run, monkeypatch):
    monkeypatch.setenv("PASSWORD", SECRET)
    pytester.makefile(".yaml", failing=FAILING, wrong=APP.replace("tags:", "tagz:"))
    pytester.makepyfile("""
        import os
        import pytest

        @pytest.mark.parametrize("template", ["failing.yaml", "wrong.yaml"])
        def test_it(calor_sandbox, template):
            calor_sandbox.up("s", template, parameters={"password": os.environ["PASSWORD"]})
    """)

    result = run("--showlocals")

    result.assert_outcomes(failed=2)
    result.stdout.fnmatch_lines(
        ["E*calor.OperationFailed: Stack s: CREATE_FAILED.", "E*failing.yaml:*", "E*calor.Invalid:*", "E*9 |*tagz:*"]
    )
    assert SECRET not in result.stdout.str() and "calor/library" not in result.stdout.str()


@pytest.mark.slow
def test_a_mistake_in_the_seed_of_the_settings_shows_its_line(pytester, run):
    pytester.makepyprojecttoml('[tool.pytest.ini_options]\ncalor_seed = "seed.yaml"')
    pytester.makefile(".yaml", seed="images: [a]\nflavours: [b]")
    pytester.makepyfile("def test_it(calor_sandbox): pass\ndef test_without_it(): pass")

    result = run()

    result.assert_outcomes(errors=1, passed=1)
    result.stdout.fnmatch_lines(["*seed.yaml:2:1*"])


def test_a_sandbox_is_seeded_by_argument(quick, calor):
    calor.write("seed.yaml", {"images": ["ours"]})
    with pytest.raises(library.Invalid, match="ours"):
        quick.check(volume(image="ours"))

    quick.seed("seed.yaml")

    quick.up("s", volume(image="ours"))
    with library.SandboxClient(seed="seed.yaml", profile="ovn") as other:
        assert len(other.objects("images", name="ours")) == 1 and other.objects("volumes") == []
        assert other.sandbox.profile.network_backend == "ovn"


def test_a_client_that_cannot_be_made_leaves_nothing(calor, monkeypatch):
    (scratch := calor.folder / "scratch").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(scratch))

    with pytest.raises(library.Invalid, match=r"absent\.yaml"):
        library.SandboxClient(seed="absent.yaml")
    with pytest.raises(library.UsageError, match="ovn"):
        library.SandboxClient(profile="onv")

    assert list(scratch.iterdir()) == []


def test_waits_are_skipped_and_still_count(quick):
    events = []

    quick.up("s", pausing(1800), progress=events.append)

    assert (events[-1].time - events[0].time).total_seconds() >= 1800
    with pytest.raises(library.OperationFailed, match=r"pause: .*timed out"):
        quick.up("never", pausing(-1))


@pytest.mark.parametrize("example", ["autoscaling/main.yaml", "signals.yaml", "deployment.yaml"])
def test_templates_that_need_a_server_or_guests_go_up_and_down(quick, example):
    assert quick.up("s", EXAMPLES / example).stack.status == "CREATE_COMPLETE"

    quick.down("s", allow="destroys-data")

    assert quick.objects("servers") == []


def test_a_lost_reply_makes_no_second_object(quick):
    quick.sandbox.faults.once("POST", "/networks$", "late")

    quick.up("s", hot({"lan": resource("OS::Neutron::Net", name="lan")}))

    assert len(quick.objects("networks", name="lan")) == 1


def test_a_callback_may_use_the_client(quick):
    seen = []

    quick.up("s", value(1), progress=lambda event: seen.append(quick.show("s").name))

    assert set(seen) == {"s"}


def test_a_misspelt_kind_or_field_does_not_pass_for_no_objects(quick):
    with pytest.raises(library.UsageError, match="did you mean `floatingips`"):
        quick.objects("floating_ips")
    with pytest.raises(library.UsageError, match="did you mean `name`"):
        quick.objects("networks", nme="public")
