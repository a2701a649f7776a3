"""What is said of a type that calor leaves out, and where `/validate` draws its line."""

import re

import pytest

from calor.service.validation import validate
from calor.template.bundle import Bundle
from calor.template.diagnostics import TemplateError
from calor.types.refused import LEFT_OUT
from tests.internals import SourceDocument, installed
from tests.template.support import check, codes, giving, holding, param
from tests.test_reference import reference
from tests.world import attr, hot, resource


def refusals(world, template, services=(), any_service=False):
    """The errors that `/validate` gives on a cloud with these services."""
    bundle = Bundle(SourceDocument("main.yaml", template), {}, ())
    try:
        validate(world.installation, bundle, frozenset(services), nested=False, any_service=any_service)
    except TemplateError as refusal:
        return refusal.errors
    return []


def test_every_type_of_heats_is_either_there_or_left_out_by_name():
    theirs = reference("resource-types.json").keys()

    assert theirs - installed().keys() - LEFT_OUT.keys() == set()
    assert LEFT_OUT.keys() & installed().keys() == set()


def test_each_type_that_a_hint_recommends_exists():
    named = {name for family in LEFT_OUT.values() for name in re.findall("`(.*?)`", family.hint)}

    assert named - installed().keys() == set()


@pytest.mark.parametrize(
    ("type", "words"),
    [
        ("OS::Magnum::Cluster", "no types for Magnum; install a plug-in"),
        ("OS::Neutron::VPNService", "no types for Neutron's VPNs"),
        ("OS::Quantum::Firewall", "no types for Neutron's firewalls"),
        ("OS::Neutron::LBaaS::Pool", "retired, and Heat makes nothing for it; use `OS::Octavia::Pool`"),
        ("OS::Ceilometer::CombinationAlarm", "use `OS::Aodh::CompositeAlarm`"),
        ("OS::Ceilometer::Alarm", "Aodh no longer takes this kind of alarm"),
        ("OS::Senlin::Node", "remove it, or map it to `OS::Heat::None`"),
    ],
)
def test_a_type_that_is_left_out_is_refused_with_advice_until_it_is_mapped(type, words):
    template = hot({"it": resource(type, anything=1)})

    [error] = check(template)

    assert error["code"] == "unknown-type"
    assert type.rpartition("::")[2] in error["message"]
    assert words in error["hint"]
    assert codes(template, environments=[{"resource_registry": {type: "OS::Heat::None"}}]) == []


def test_a_refusal_blames_the_cloud_only_when_it_lacks_the_service(world):
    template = hot({"it": resource("OS::Mistral::Workflow")})

    [without] = refusals(world, template, ["compute"])
    [beside] = refusals(world, template, ["workflowv2"], any_service=True)

    assert without.message == "OS::Mistral::Workflow needs the workflow service, which this cloud does not have"
    assert (without.code, beside.code) == ("missing-service", "unknown-type")
    assert "no types for Mistral" in without.hint
    assert refusals(world, template, ["compute"], any_service=True) == []


def test_a_plan_says_that_the_cloud_lacks_the_service_of_a_type_that_is_left_out(world):
    [error] = world.stack().errors(hot({"it": resource("OS::Trove::Instance")}))

    assert "OS::Trove::Instance needs the database service" in error


def test_validation_refuses_an_undeclared_parameter_only_in_the_path_of_an_attribute(world):
    def verdict(value, **parameters):
        in_output = giving({"it": holding({})}, out=value)
        in_resource = hot({"it": holding({}), "other": holding(value)})
        found = (refusals(world, each | {"parameters": parameters}) for each in (in_output, in_resource))
        return [error.code for errors in found for error in errors]

    assert verdict(attr("it", "value", param("key"))) == ["unknown-parameter"] * 2
    assert verdict(attr("it", "value", param("key")), key={"type": "string"}) == []
    assert verdict(param("key")) == []
