import pytest

from tests.template.support import giving
from tests.world import attr, hot, resource


@pytest.mark.slow
def test_outputs_are_read_from_the_cloud_only_if_the_command_names_one(calor):
    calor.write("net.yaml", giving({"net": resource("OS::Neutron::Net", name="lan")}, ids=attr("net", "subnets")))
    calor.write("subnet.yaml", hot({"subnet": resource("OS::Neutron::Subnet", network="lan", cidr="10.9.0.0/24")}))
    calor("up net --sandbox -t net.yaml")
    calor("up subnet --sandbox -t subnet.yaml")

    assert len(calor("outputs net ids --sandbox --format json").json["value"]) == 1
    assert len(calor("show net --sandbox --format json").json["outputs"]["ids"]["value"]) == 1
    assert calor("outputs net ids --format json").json["value"] == []
