"""Faults that people have met in Heat, each stated as the behaviour they should have got."""

import pytest
import yaml

from tests.acceptance.orchestration import until

BOOT_VOLUME = """
heat_template_version: 2021-04-16
resources:
  disk:
    type: OS::Cinder::Volume
    properties: {size: 1, image: cirros}
  server:
    type: OS::Nova::Server
    properties:
      flavor: m1.tiny
      networks: [{network: private}]
      block_device_mapping_v2:
        - {volume_id: {get_resource: disk}, boot_index: 0, delete_on_termination: false}
"""


@pytest.mark.beyond_heat
def test_an_unhealthy_server_is_replaced_by_one_that_boots_from_the_same_volume(cloud):
    stack = cloud.create(BOOT_VOLUME)
    disk, old = stack.physical_id("disk"), stack.physical_id("server")
    cloud.call("PATCH", f"{stack.path}/resources/server", {"mark_unhealthy": True})

    stack.update(BOOT_VOLUME)

    new = stack.physical_id("server")
    assert new != old
    assert cloud.server(old) is None
    assert stack.physical_id("disk") == disk
    assert [a["server_id"] for a in cloud.sdk.block_storage.get_volume(disk).attachments] == [new]


SUBNET = """
heat_template_version: 2021-04-16
parameters:
  cidr: {type: string}
resources:
  net:
    type: OS::Neutron::Net
  neighbour:
    type: OS::Neutron::Subnet
    properties: {network: {get_resource: net}, cidr: 10.61.2.0/24}
  subnet:
    type: OS::Neutron::Subnet
    properties: {network: {get_resource: net}, cidr: {get_param: cidr}}
"""


def test_undoing_a_change_whose_replacement_failed_returns_to_the_original_resource(cloud):
    stack = cloud.create(SUBNET, {"cidr": "10.61.1.0/24"})
    original = stack.physical_id("subnet")
    overlapping = {"cidr": "10.61.2.0/25"}
    stack.start_update(SUBNET, overlapping, disable_rollback=True).wait("UPDATE_FAILED")

    stack.update(SUBNET, {"cidr": "10.61.1.0/24"})

    assert stack.physical_id("subnet") == original
    subnets = cloud.sdk.network.get_network(stack.physical_id("net")).subnet_ids
    assert sorted(subnets) == sorted([original, stack.physical_id("neighbour")])


FIXED_ADDRESS = """
heat_template_version: 2021-04-16
resources:
  net:
    type: OS::Neutron::Net
  subnet:
    type: OS::Neutron::Subnet
    properties: {network: {get_resource: net}, cidr: 10.62.0.0/24}
  port:
    type: OS::Neutron::Port
    properties:
      network: {get_resource: net}
      fixed_ips: [{subnet: {get_resource: subnet}, ip_address: 10.62.0.40}]
"""


def test_a_replaced_port_hands_its_fixed_address_to_its_successor(cloud):
    stack = cloud.create(FIXED_ADDRESS)
    old = stack.physical_id("port")
    cloud.call("PATCH", f"{stack.path}/resources/port", {"mark_unhealthy": True})

    stack.update(FIXED_ADDRESS)

    (port,) = cloud.sdk.network.ports(network_id=stack.physical_id("net"))
    assert port.id == stack.physical_id("port") != old
    assert [ip["ip_address"] for ip in port.fixed_ips] == ["10.62.0.40"]


RELEASE = """
heat_template_version: 2021-04-16
parameters:
  release: {type: string}
resources:
  label:
    type: OS::Heat::Value
    properties: {value: {get_param: release}}
outputs:
  release: {value: {get_attr: [label, value]}}
"""


@pytest.mark.beyond_heat
def test_a_rollback_restores_tags_along_with_parameters_and_outputs(cloud):
    stack = cloud.create(RELEASE, {"release": "one"}, tags="blue,stable")
    broken = yaml.safe_load(RELEASE.replace("2021-04-16", "wallaby"))
    broken["resources"]["broken"] = {
        "type": "OS::Heat::TestResource",
        "depends_on": "label",
        "properties": {"fail": True},
    }

    stack.start_update(broken, {"release": "two"}, tags="green", disable_rollback=False)
    stack.wait("ROLLBACK_COMPLETE")

    assert sorted(stack.show()["tags"]) == ["blue", "stable"]
    assert stack.show()["parameters"]["release"] == "one"
    assert stack.outputs() == {"release": "one"}
    assert list(stack.resources()) == ["label"]


OPTIONAL_DEPENDENCY = """
heat_template_version: 2021-04-16
parameters:
  cached: {type: boolean}
conditions:
  cached: {get_param: cached}
resources:
  cache:
    type: OS::Heat::RandomString
    condition: cached
  app:
    type: OS::Heat::RandomString
    depends_on: cache
outputs:
  app: {value: {get_attr: [app, value]}}
"""


def test_a_resource_may_depend_on_one_that_a_condition_switches_on_and_off(cloud):
    stack = cloud.create(OPTIONAL_DEPENDENCY, {"cached": False})
    before = stack.outputs()
    assert sorted(stack.resources()) == ["app"]

    stack.update(OPTIONAL_DEPENDENCY, {"cached": True})
    assert sorted(stack.resources()) == ["app", "cache"]

    stack.update(OPTIONAL_DEPENDENCY, {"cached": False})
    assert sorted(stack.resources()) == ["app"]
    assert stack.outputs() == before


OPTIONAL_ITEMS = """
heat_template_version: 2021-04-16
parameters:
  tls: {type: boolean}
conditions:
  tls: {get_param: tls}
resources:
  token:
    type: OS::Heat::RandomString
    properties:
      length: {if: [tls, 48]}
  settings:
    type: OS::Heat::Value
    properties:
      value:
        ports: [80, {if: [tls, 443]}]
        certificate: {if: [tls, site.pem]}
outputs:
  token: {value: {get_attr: [token, value]}}
  settings: {value: {get_attr: [settings, value]}}
"""


def test_a_false_if_without_an_else_leaves_out_the_item_key_or_property(cloud):
    stack = cloud.create(OPTIONAL_ITEMS, {"tls": False})
    assert stack.outputs()["settings"] == {"ports": [80]}
    assert len(stack.outputs()["token"]) == 32

    stack.update(OPTIONAL_ITEMS, {"tls": True})
    assert stack.outputs()["settings"] == {"ports": [80, 443], "certificate": "site.pem"}
    assert len(stack.outputs()["token"]) == 48


PAIRS = """
heat_template_version: 2021-04-16
resources:
  hosts:
    type: OS::Heat::Value
    properties: {value: [ash, elm]}
  roles:
    type: OS::Heat::Value
    properties: {value: [web, db]}
  pairs:
    type: OS::Heat::Value
    properties:
      type: json
      value:
        all_late:
          repeat:
            permutations: false
            for_each: {<host>: {get_attr: [hosts, value]}, <role>: {get_attr: [roles, value]}}
            template: <host>=<role>
        one_late:
          repeat:
            permutations: false
            for_each: {<host>: {get_attr: [hosts, value]}, <rack>: [r1, r2]}
            template: <host>@<rack>
outputs:
  pairs: {value: {get_attr: [pairs, value]}}
"""


def test_repeat_pairs_up_lists_that_are_unknown_until_other_resources_exist(cloud):
    stack = cloud.create(PAIRS)

    assert stack.outputs()["pairs"] == {
        "all_late": ["ash=web", "elm=db"],
        "one_late": ["ash@r1", "elm@r2"],
    }


LOGIN = """
heat_template_version: 2021-04-16
parameters:
  user: {type: string}
  password: {type: string, hidden: true}
  pin: {type: string, hidden: true}
resources:
  login:
    type: OS::Heat::Value
    properties:
      value: {list_join: [":", [{get_param: user}, {get_param: password}, {get_param: pin}]]}
outputs:
  login: {value: {get_attr: [login, value]}}
"""


def test_the_environment_masks_hidden_parameters_and_keeps_their_values(cloud):
    given, defaults = {"user": "app", "password": "plum-tree"}, {"pin": "p4711"}
    stack = cloud.create(LOGIN, given, environment={"parameter_defaults": defaults})

    environment = cloud.call("GET", f"{stack.path}/environment")
    assert environment["parameters"] == {"user": "app", "password": "******"}
    assert environment["parameter_defaults"] == {"pin": "******"}

    cloud.call("PATCH", stack.path, {"parameters": {"user": "batch"}})
    stack.wait("UPDATE_COMPLETE")
    assert stack.outputs() == {"login": "batch:plum-tree:p4711"}


NON_ASCII = """
heat_template_version: 2021-04-16
parameters:
  größe: {type: string}
resources:
  名前:
    type: OS::Heat::Value
    properties: {value: {get_param: größe}}
  сеть:
    type: OS::Neutron::Net
    properties: {name: {get_attr: [名前, value]}}
outputs:
  résumé: {value: {get_attr: [сеть, name]}}
"""


@pytest.mark.beyond_heat
def test_names_and_values_outside_ascii_survive_create_and_update(cloud):
    stack = cloud.create(NON_ASCII, {"größe": "groß"})

    stack.update(NON_ASCII, {"größe": "小さい"})

    assert stack.outputs() == {"résumé": "小さい"}
    assert stack.show()["parameters"]["größe"] == "小さい"
    assert {e["resource_name"] for e in stack.events()} == {stack.name, "名前", "сеть"}
    shown = cloud.call("GET", f"{stack.path}/resources/сеть")["resource"]
    assert cloud.sdk.network.get_network(shown["physical_resource_id"]).name == "小さい"


SERVERS = """
heat_template_version: 2021-04-16
resources:
  group:
    type: OS::Heat::ResourceGroup
    properties:
      count: 3
      resource_def:
        type: OS::Nova::Server
        properties: {image: cirros, flavor: m1.tiny, networks: [{network: private}]}
outputs:
  members: {value: {get_attr: [group, refs]}}
"""


def test_an_update_after_a_failed_check_replaces_only_the_lost_member_of_a_group(cloud):
    stack = cloud.create(SERVERS)
    group, before = stack.physical_id("group"), stack.outputs()["members"]
    cloud.sdk.compute.delete_server(before[1])
    until(lambda: cloud.server(before[1]) is None)
    cloud.call("POST", f"{stack.path}/actions", {"check": None})
    stack.wait("CHECK_FAILED")

    stack.update(SERVERS)

    after = stack.outputs()["members"]
    assert [old == new for old, new in zip(before, after, strict=True)] == [True, False, True]
    assert [cloud.server(member)["status"] for member in after] == ["ACTIVE"] * 3
    assert stack.physical_id("group") == group


REMOVALS = """
heat_template_version: 2021-04-16
resources:
  group:
    type: OS::Heat::ResourceGroup
    properties:
      count: 3
      removal_policies: [{resource_list: ["0", "2"]}]
      resource_def:
        type: OS::Heat::Value
        properties: {value: node-%index%}
outputs:
  members: {value: {get_attr: [group, value]}}
"""


def test_a_new_group_skips_the_indexes_that_its_removal_policies_name(cloud):
    stack = cloud.create(REMOVALS)

    assert sorted(stack.nested("group").resources()) == ["1", "3", "4"]
    assert stack.outputs() == {"members": ["node-1", "node-3", "node-4"]}


PARENT = """
heat_template_version: 2021-04-16
parameters:
  step: {type: string}
resources:
  child:
    type: child.yaml
    properties: {step: {get_param: step}}
outputs:
  step: {value: {get_attr: [child, step]}}
"""

CHILD = """
heat_template_version: 2021-04-16
parameters:
  step: {type: string}
conditions:
  stuck: {equals: [{get_param: step}, stuck]}
resources:
  label:
    type: OS::Heat::Value
    properties: {value: {get_param: step}}
  slow:
    type: OS::Heat::TestResource
    condition: stuck
    properties: {action_wait_secs: {create: 600}}
outputs:
  step: {value: {get_attr: [label, value]}}
"""


@pytest.mark.beyond_heat
def test_a_new_update_overtakes_one_that_is_stuck_inside_a_nested_stack(cloud):
    files = {"child.yaml": CHILD}
    stack = cloud.create(PARENT, {"step": "first"}, files=files)
    child = stack.nested("child")
    stack.start_update(PARENT, {"step": "stuck"}, files=files)
    until(lambda: child.status_of("slow") == "CREATE_IN_PROGRESS")

    stack.start_update(PARENT, {"step": "last"}, files=files).wait("UPDATE_COMPLETE", timeout=60)

    assert stack.outputs() == {"step": "last"}
    assert stack.physical_id("child") == child.id
    assert list(child.resources()) == ["label"]


FLOATING = """
heat_template_version: 2021-04-16
resources:
  net:
    type: OS::Neutron::Net
  subnet:
    type: OS::Neutron::Subnet
    properties: {network: {get_resource: net}, cidr: 10.63.0.0/24}
  router:
    type: OS::Neutron::Router
    properties: {external_gateway_info: {network: public}}
  delay:
    type: OS::Heat::TestResource
    depends_on: [subnet, router]
    properties: {action_wait_secs: {create: 4}}
  uplink:
    type: OS::Neutron::RouterInterface
    depends_on: delay
    properties: {router: {get_resource: router}, subnet: {get_resource: subnet}}
  port:
    type: OS::Neutron::Port
    properties:
      network: {get_resource: net}
      fixed_ips: [{subnet: {get_resource: subnet}, ip_address: 10.63.0.40}]
  address:
    type: OS::Neutron::FloatingIP
    properties: {floating_network: public, port_id: {get_resource: port}}
"""


def test_a_floating_ip_comes_after_the_router_interface_and_goes_before_it(cloud):
    stack = cloud.create(FLOATING)
    address = cloud.sdk.network.get_ip(stack.physical_id("address"))
    assert address.fixed_ip_address == "10.63.0.40"
    assert address.router_id == stack.physical_id("router")

    stack.delete()

    steps = [(e["resource_name"], e["resource_status"]) for e in stack.events(sort_dir="asc")]
    assert steps.index(("address", "DELETE_COMPLETE")) < steps.index(("uplink", "DELETE_IN_PROGRESS"))
    assert cloud.sdk.network.find_ip(address.id) is None


INTERFACES = """
heat_template_version: 2021-04-16
parameters:
  all: {type: boolean}
conditions:
  all: {get_param: all}
resources:
  net:
    type: OS::Neutron::Net
  subnet:
    type: OS::Neutron::Subnet
    properties: {network: {get_resource: net}, cidr: 10.64.0.0/24}
  port:
    type: OS::Neutron::Port
    properties:
      network: {get_resource: net}
      fixed_ips: [{subnet: {get_resource: subnet}, ip_address: 10.64.0.40}]
  server:
    type: OS::Nova::Server
    properties:
      image: cirros
      flavor: m1.tiny
      networks:
        if:
          - all
          - [{network: private}, {port: {get_resource: port}}, {subnet: {get_resource: subnet}}]
          - [{network: private}]
"""


def test_dropping_interfaces_deletes_the_ports_a_server_made_and_spares_those_it_was_given(cloud):
    stack = cloud.create(INTERFACES, {"all": True})
    server, net = stack.physical_id("server"), stack.physical_id("net")
    private = cloud.server(server)["addresses"]["private"]
    assert len(list(cloud.sdk.network.ports(network_id=net, device_id=server))) == 2

    stack.update(INTERFACES, {"all": False})

    left = [(port.id, port.device_id) for port in cloud.sdk.network.ports(network_id=net)]
    assert left == [(stack.physical_id("port"), "")]
    assert stack.physical_id("server") == server
    assert cloud.server(server)["addresses"]["private"] == private
