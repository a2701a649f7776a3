from tests.world import attr, hot, ref, resource

SECRET = "hunter2-" + "kept-from-tracebacks"

APP = """\
heat_template_version: 2021-04-16
parameters:
  label: {type: string, default: one}
  password: {type: string, hidden: true, default: not-given}
resources:
  lan:
    type: OS::Neutron::Net
    properties:
      tags: [{get_param: label}]
outputs:
  id: {value: {get_resource: lan}}
  password: {value: {get_param: password}}
"""

# The plan cannot know that the second resource fails.
FAILING = """\
heat_template_version: 2021-04-16
parameters:
  password: {type: string, hidden: true, default: not-given}
resources:
  lan: {type: OS::Neutron::Net}
  subnet:
    type: OS::Neutron::Subnet
    properties:
      network: {get_resource: lan}
      name: {get_param: password}
      cidr: 10.9.0.0/24
      allocation_pools: [{start: 10.8.0.5, end: 10.8.0.9}]
"""


def volume(**properties):
    return hot({"data": resource("OS::Cinder::Volume", size=1, **properties)})


def value(given):
    return hot({"v": resource("OS::Heat::Value", value=given)}, outputs={"v": {"value": attr("v", "value")}})


def pausing(seconds):
    """`pause` waits for ever if `seconds` is negative."""
    resources = {
        "lan": resource("OS::Neutron::Net"),
        "pause": resource("OS::Heat::TestResource", "lan", action_wait_secs={"create": seconds}),
        "last": resource("OS::Neutron::Net", "pause"),
    }
    return hot(resources, outputs={"lan": {"value": ref("lan")}})


def is_pausing(event):
    return (event.address, event.status) == ("pause", "CREATE_IN_PROGRESS")
