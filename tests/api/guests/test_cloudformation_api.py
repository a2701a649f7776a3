"""Users' requests to the CloudFormation API."""

import json
import uuid
from xml.etree import ElementTree

import pytest

from tests.api.guests.served import Served, metadata
from tests.api.guests.signing import Signer, of_user
from tests.api.served import Api, until
from tests.world import hot, resource

TEMPLATE = json.dumps(
    {
        "AWSTemplateFormatVersion": "2010-09-09",
        "Description": "A word\x01",
        "Parameters": {"Word": {"Type": "String", "Default": "ash"}, "Wait": {"Type": "Number", "Default": 0}},
        "Resources": {
            "It": {
                "Type": "OS::Heat::TestResource",
                "Metadata": {"word": {"Ref": "Word"}},
                "Properties": {"value": {"Ref": "Word"}, "wait_secs": {"Ref": "Wait"}},
            }
        },
        "Outputs": {"Word": {"Value": {"Ref": "Word"}}, "Map": {"Value": {"a:b c": [1]}}},
    }
)


def given(**values):
    pairs = enumerate(values.items(), 1)
    return {
        f"Parameters.member.{n}.Parameter{part}": x
        for n, pair in pairs
        for part, x in zip(("Key", "Value"), pair, strict=True)
    }


@pytest.fixture(scope="module")
def user(served):
    return of_user(served.api)


def settled(user, stack, status):
    def described():
        (found,) = user.call("DescribeStacks", StackName=stack)["Stacks"]
        return found if found["StackStatus"] == status else None

    return until(described)


def create(user, **more):
    name = f"s{uuid.uuid4().hex[:8]}"
    arn = user.call("CreateStack", StackName=name, TemplateBody=TEMPLATE, **more)["StackId"]
    settled(user, name, "CREATE_COMPLETE")
    return name, arn


@pytest.mark.slow
def test_a_stack_lives_its_whole_life_through_the_api(user):
    name, arn = create(user, TimeoutInMinutes="5", OnFailure="ROLLBACK", **given(Word="elm"))
    described = settled(user, arn, "CREATE_COMPLETE")
    assert (described["TimeoutInMinutes"], described["DisableRollback"]) == (5, False)
    assert {"ParameterKey": "Word", "ParameterValue": "elm"} in described["Parameters"]

    assert user.call("UpdateStack", StackName=name, TemplateBody=TEMPLATE, **given(Word="oak")) == {"StackId": arn}
    assert settled(user, name, "UPDATE_COMPLETE")["Outputs"][0]["OutputValue"] == "oak"
    user.call("UpdateStack", StackName=name, TemplateBody=TEMPLATE, **given(Word="yew", Wait="1000"))
    user.call("CancelUpdateStack", StackName=name)
    assert settled(user, name, "ROLLBACK_COMPLETE")["Outputs"][0]["OutputValue"] == "oak"

    user.call("DeleteStack", StackName=name)
    settled(user, arn, "DELETE_COMPLETE")
    assert name not in [each["StackName"] for each in user.call("ListStacks")["StackSummaries"]]


@pytest.mark.slow
def test_a_stacks_parts_can_be_read(user):
    name, arn = create(user)

    detail = user.call("DescribeStackResource", StackName=name, LogicalResourceId="It")["StackResourceDetail"]
    assert (detail["Metadata"], detail["StackId"]) == ({"word": "ash"}, arn)
    (by_id,) = user.call("DescribeStackResources", PhysicalResourceId=detail["PhysicalResourceId"])["StackResources"]
    (listed,) = user.call("ListStackResources", StackName=name)["StackResourceSummaries"]
    assert by_id["LogicalResourceId"] == listed["LogicalResourceId"] == "It"
    assert user.call("GetTemplate", StackName=name)["TemplateBody"] == json.loads(TEMPLATE)
    for which in ({"StackName": name}, {}):
        newest = next(e for e in user.call("DescribeStackEvents", **which)["StackEvents"] if e["StackId"] == arn)
        assert (newest["LogicalResourceId"], newest["ResourceStatus"]) == (name, "CREATE_COMPLETE")
    assert user.call("ValidateTemplate", TemplateBody=TEMPLATE)["Parameters"][0]["DefaultValue"] == "ash"
    assert user.call("EstimateTemplateCost")["Url"]


def test_a_reply_is_well_formed_xml_whatever_the_stack_holds(user):
    name, _ = create(user)

    stack = ElementTree.fromstring(user.v2(Action="DescribeStacks", StackName=name).content).find(".//Stacks/member")

    assert stack.findtext("Description") == "A word\ufffd"
    assert stack.findtext("Outputs/member/OutputValue/a.b_c/member") == "1"


def test_mistakes_get_heats_error_codes(user):
    name, _ = create(user)
    new = {"StackName": "new", "TemplateBody": TEMPLATE}

    assert user.refusal("") == (400, "MissingAction")
    assert user.refusal("Dance") == (400, "InvalidAction")
    assert user.refusal("DeleteStack") == user.refusal("CreateStack", StackName="new") == (400, "MissingParameter")
    assert user.refusal("CreateStack", **new | {"StackName": name}) == (400, "AlreadyExists")
    assert user.refusal("CreateStack", **new, OnFailure="DELETE", DisableRollback="true")[1].endswith("Combination")
    for wrong in ({"TemplateBody": "{"}, {"TimeoutInMinutes": "soon"}, given(Nothing="x")):
        assert user.refusal("CreateStack", **new | wrong) == (400, "InvalidParameterValue")
    error = ElementTree.fromstring(user.v2(Action="GetTemplate", StackName="absent").content)
    assert (error.tag, error.findtext("Error/Code")) == ("ErrorResponse", "InvalidParameterValue")


def test_a_credential_has_its_users_project_and_role(served, user):
    name, arn = create(user)
    stranger, reader = (of_user(Api(f"calor-{each}", served.clouds)) for each in ("alt", "reader"))

    assert stranger.refusal("DescribeStacks", StackName=arn) == (400, "InvalidParameterValue")
    assert reader.call("DescribeStacks", StackName=name)
    assert reader.refusal("DeleteStack", StackName=name) == (403, "AccessDenied")
    assert Signer(user.url, user.access, "guess").refusal("ListStacks") == (403, "AccessDenied")


@pytest.mark.slow
def test_a_projects_request_rate_is_bounded_here_too(tmp_path, monkeypatch):
    monkeypatch.setenv("CALOR_LIMITS_REQUESTS_PER_S", "0.01")
    monkeypatch.setenv("CALOR_LIMITS_REQUEST_BURST", "2")
    with Served(tmp_path) as served:
        user = of_user(served.api)

        assert any("<Code>Throttling</Code>" in user.v2(Action="ListStacks").text for _ in range(3))


def test_a_user_may_sign_a_signal_to_its_own_projects_resource(served, api, user):
    path = api.create(hot({"handle": resource("OS::Heat::WaitConditionHandle")}))
    url = f"{user.url}/signal/arn:openstack:heat::{api.project}:{path[1:]}/resources/handle"

    assert of_user(Api("calor-alt", served.clouds)).v2("POST", url, '{"id": "theirs"}').status_code == 403
    assert user.v2("POST", url, '{"id": "ours"}').status_code == 200
    assert until(lambda: metadata(api, path, "handle")).keys() == {"ours"}
