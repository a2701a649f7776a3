"""A signal is taken at any moment, whichever resources exist by then."""

import json

import pytest
import requests

from tests.acceptance.orchestration import until

RELAY = """{
  "AWSTemplateFormatVersion": "2010-09-09",
  "Parameters": {"Key": {"Type": "String", "Default": "mine"}%s},
  "Resources": {
    "Handle": {"Type": "AWS::CloudFormation::WaitConditionHandle"},
    "First": {
      "Type": "AWS::EC2::Instance",
      "Metadata": {"report_to": {"Ref": "Handle"}},
      "Properties": {"ImageId": "a", "InstanceType": "m1.large", "KeyName": {"Ref": "Key"}, "SubnetId": "SUBNET"}
    },
    "Ready": {
      "Type": "AWS::CloudFormation::WaitCondition",
      "DependsOn": "First",
      "Properties": {"Handle": {"Ref": "Handle"}, "Timeout": "120"}
    },
    "Second": {
      "Type": "AWS::EC2::Instance",
      "DependsOn": "Ready",
      "Metadata": {"heard": {"Fn::GetAtt": ["Ready", "Data"]}},
      "Properties": {"ImageId": "a", "InstanceType": "m1.large", "KeyName": {"Ref": "Key"}, "SubnetId": "SUBNET"}
    }
  }
}"""


def report(stack, status, reason):
    until(lambda: stack.status_of("Ready") == "CREATE_IN_PROGRESS" or stack.status_of("First") == "CREATE_FAILED")
    assert stack.status_of("First") == "CREATE_COMPLETE", stack.resources()["First"]["resource_status_reason"]
    assert stack.status_of("Second") in (None, "INIT_COMPLETE")
    body = {"Status": status, "Reason": reason, "UniqueId": "first", "Data": "token-42"}
    reply = requests.put(stack.metadata("First")["report_to"], data=json.dumps(body), timeout=60)
    assert reply.status_code == 200, reply.text


@pytest.mark.parametrize("comma", ["", ","], ids=["strict-json", "trailing-comma"])
def test_data_signalled_before_a_server_exists_reaches_its_metadata(cloud, comma):
    stack = cloud.start(cloud.with_subnet(RELAY % comma))

    report(stack, "SUCCESS", "configured")

    stack.wait("CREATE_COMPLETE")
    assert json.loads(stack.metadata("Second")["heard"]) == {"first": "token-42"}


def test_a_failure_signal_fails_the_stack_with_its_reason(cloud):
    stack = cloud.start(cloud.with_subnet(RELAY % ""))

    report(stack, "FAILURE", "disk is full")

    stack.wait("CREATE_FAILED")
    assert "disk is full" in stack.show()["stack_status_reason"]
    assert stack.status_of("Second") in (None, "INIT_COMPLETE")


@pytest.mark.beyond_heat
def test_instances_that_name_no_subnet_join_the_only_network_of_the_project(cloud):
    stack = cloud.start((RELAY % "").replace(', "SubnetId": "SUBNET"', ""))

    report(stack, "SUCCESS", "configured")

    stack.wait("CREATE_COMPLETE")
    assert list(cloud.server(stack.physical_id("Second"))["addresses"]) == ["private"]


def test_a_later_signal_reaches_the_metadata_of_a_server_that_already_exists(cloud):
    stack = cloud.start(cloud.with_subnet(RELAY % ""))
    report(stack, "SUCCESS", "configured")
    stack.wait("CREATE_COMPLETE")

    body = {"Status": "SUCCESS", "Reason": "late", "UniqueId": "second", "Data": "token-43"}
    requests.put(stack.metadata("First")["report_to"], data=json.dumps(body), timeout=60).raise_for_status()

    until(lambda: "token-43" in stack.metadata("Second")["heard"], timeout=30)
    assert json.loads(stack.metadata("Second")["heard"]) == {"first": "token-42", "second": "token-43"}
