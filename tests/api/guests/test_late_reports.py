"""A report on one run of a deployment never counts for a later run."""

from contextlib import closing
from urllib.parse import unquote

import pytest
import requests

from calor.service.guests import Guest
from calor.types import guests
from tests.api.guests.fake_guests import Playing, config, deployment, inputs_of, record_at, reporting
from tests.api.guests.served import Served, metadata
from tests.api.guests.signing import Signer
from tests.api.guests.test_credentials import log_in
from tests.api.served import until
from tests.internals import Store
from tests.world import attr, hot, ref, resource

IGNORED = "ignored a report on an earlier config"
SERVER = resource("OS::Heat::DeployedServer")


def single(word, **more):
    resources = {"server": SERVER, "config": config(), "run": deployment(input_values={"word": word}, **more)}
    return hot(resources, outputs={"said": {"value": attr("run", "deploy_stdout")}})


def grouped(word, **more):
    servers = {"only": ref("server")}
    run = resource(
        "OS::Heat::SoftwareDeploymentGroup", servers=servers, config=ref("config"), input_values={"word": word}, **more
    )
    outputs = {"said": {"value": attr("run", "deploy_stdouts", "only")}}
    return hot({"server": SERVER, "config": config(), "run": run}, outputs=outputs)


def offered(api, stack, word):
    """The inputs of the config with that word, once the server is offered it."""

    def find():
        reply = api.send("GET", f"{stack}/resources/server/metadata")
        configs = metadata(api, stack, "server").get("deployments", ()) if reply.ok else ()
        return next((inputs for inputs in map(inputs_of, configs) if inputs["word"] == word), None)

    return until(find)


def reporter(api, inputs):
    """Reports as heat-config-notify does. With a login, it logs in now."""
    if "deploy_signal_id" in inputs:
        url, headers = inputs["deploy_signal_id"], {}
    else:
        login = log_in(**{name.removeprefix("deploy_"): value for name, value in inputs.items()})
        url = f"{api.url}/stacks/{inputs['deploy_stack_id']}/resources/{inputs['deploy_resource_name']}/signal"
        headers = {"X-Auth-Token": login.headers["X-Subject-Token"]}
    return lambda **report: requests.post(url, json=report, headers=headers).status_code


def count_ignored(api, stack):
    return sum(
        IGNORED in each["resource_status_reason"] for each in api.get(f"{stack}/events", nested_depth=1)["events"]
    )


@pytest.mark.parametrize("template", [single, grouped])
@pytest.mark.parametrize("transport", ["CFN_SIGNAL", "HEAT_SIGNAL"])
@pytest.mark.quick_cases(2)
def test_a_late_report_neither_completes_nor_fails_the_next_run(api, template, transport):
    stack = api.start(template("one", signal_transport=transport))
    first = offered(api, stack, "one")
    report = reporter(api, first)
    report(deploy_status_code=0, deploy_stdout="one")
    api.wait(stack, "CREATE_COMPLETE")
    api.call("PUT", stack, {"template": template("two", signal_transport=transport)})
    second = offered(api, stack, "two")

    assert report(deploy_status_code=0, deploy_stdout="one") == 200
    assert reporter(api, first)(deploy_status_code=1, deploy_stdout="one") == 200

    until(lambda: count_ignored(api, stack) == 2)
    assert api.show(stack)["stack_status"] == "UPDATE_IN_PROGRESS"
    reporter(api, second)(deploy_status_code=0, deploy_stdout="two")
    assert api.outputs(api.wait(stack, "UPDATE_COMPLETE")) == {"said": "two"}


def test_a_credential_cannot_be_made_to_name_another_run(api):
    by_url, by_login = (api.start(single("one", signal_transport=each)) for each in ("CFN_SIGNAL", "HEAT_SIGNAL"))
    other = "00000000-0000-4000-8000-000000000000"
    url, inputs = offered(api, by_url, "one")["deploy_signal_id"], offered(api, by_login, "one")
    [url_run], [login_run] = (
        [each["id"] for each in metadata(api, s, "server")["deployments"]] for s in (by_url, by_login)
    )
    login = {name.removeprefix("deploy_"): value for name, value in inputs.items()}
    token = log_in(**login).headers["X-Subject-Token"]
    signal = f"{api.url}{by_login}/resources/run/signal"

    assert requests.post(url.replace(url_run, other), json={}).status_code == 403
    assert log_in(**login | {"password": login["password"].replace(login_run, other)}).status_code == 401
    assert requests.post(signal, json={}, headers={"X-Auth-Token": token.replace(login_run, other)}).status_code == 403

    for stack in (by_url, by_login):
        api.call("POST", f"{stack}/resources/run/signal", {"deploy_stdout": "by a member"})
        assert api.outputs(api.wait(stack, "CREATE_COMPLETE")) == {"said": "by a member"}


def test_a_report_that_was_stored_before_the_next_run_began_does_not_count_for_it(home):
    stack = home.stack()
    stack.up(single("one"), control=reporting(stack, deploy_stdout="one"))
    root, earlier = stack.stored(), record_at(stack, "run")

    async def act(guest, address):
        # The request was checked against the record as it was then, and reaches the inbox only now.
        sender = Guest(root, earlier, earlier.notes.data["deployment"]["config_id"])
        await guest.guests.signal(sender, "run", lambda: {"deploy_stdout": "one", guests.REPORTS_ON: "any"})

    stack.up(single("two"), control=Playing(stack, act), timeout_mins=1, expect="UPDATE_FAILED")

    assert "timed out" in stack.reason
    assert any(IGNORED in each.reason for each in home.installation.store.events_of(stack.id))


@pytest.mark.parametrize("transport", ["CFN_SIGNAL", "HEAT_SIGNAL"])
@pytest.mark.slow
def test_a_run_that_an_older_calor_offered_takes_its_report_and_the_next_run_does_not(tmp_path, transport):
    with Served(tmp_path) as served:
        stack = served.api.start(single("one", signal_transport=transport))
        inputs = offered(served.api, stack, "one")
        served.kill()
        # Version 0.3 noted no awaited config, and gave out credentials that name none.
        with closing(Store.in_folder(tmp_path / "state")) as store:
            [record] = (each for each in store.load(stack.rpartition("/")[2]).records.values() if each.name == "run")
            del record.notes.data["awaited_config"]
            store.put(store.records, record)
        served.start()
        api, signer = served.api, Signer(None, record.id, guests.secret_key(record.notes.data))

        def report():
            if transport == "HEAT_SIGNAL":
                return reporter(api, inputs | {"deploy_password": guests.password(record.notes.data)})(
                    deploy_stdout="one"
                )
            return signer.v2("POST", url, '{"deploy_stdout": "one"}').status_code

        url = unquote(inputs.get("deploy_signal_id", "").partition("?")[0])
        assert report() == 200
        assert api.outputs(api.wait(stack, "CREATE_COMPLETE")) == {"said": "one"}

        api.call("PUT", stack, {"template": single("two", signal_transport=transport)})
        offered(api, stack, "two")
        assert report() == 200
        until(lambda: count_ignored(api, stack))
        assert api.show(stack)["stack_status"] == "UPDATE_IN_PROGRESS"
