"""A tour of every page, with long names. The tests check each stop, and scripts/console-pictures draws it."""

import json

from playwright.sync_api import expect

from tests.console.stacks import FAILING, SERVER, WAITING, id_of, updated
from tests.server.serving import template, until
from tests.world import attr, ref, resource

_SIZES = {"desktop": {"width": 1280, "height": 800}, "phone": {"width": 375, "height": 720}}
LOOKS = {
    f"{size}-{scheme}": {"viewport": viewport, "color_scheme": scheme}
    for size, viewport in _SIZES.items()
    for scheme in ("light", "dark")
}
SHOP = "customer-facing-storefront-production-europe-west-with-a-long-name"
DATABASE = "primary_database_server_for_orders_and_invoices"
FLAVOR = "primary_database_server_flavor_for_orders_and_invoices"
SCRIPT = "provisioning/scripts/install_and_configure_the_database_server.sh"
_TEMPLATE = f"""\
heat_template_version: 2021-04-16
description: The storefront, its database and a firewall.
parameter_groups:
  - {{label: Database, description: Where the orders are kept., parameters: [{FLAVOR}, password, backups]}}
parameters:
  {FLAVOR}: {{type: string, default: m1.tiny, description: A change restarts the server.}}
  password: {{type: string, label: Administrator's password, hidden: true, default: not-so-secret}}
  backups: {{type: boolean, default: true}}
  web_count: {{type: number, default: 2, constraints: [{{range: {{min: 0, max: 20}}}}]}}
  tier: {{type: string, default: silver, constraints: [{{allowed_values: [silver, gold]}}]}}
  labels: {{type: json, default: {{owner: storefront-platform-team@example.com, cost_centre: 12345678901234567890}}}}
resources:
  network: {{type: OS::Neutron::Net, properties: {{name: storefront}}}}
  subnet: {{type: OS::Neutron::Subnet, properties: {{network: {{get_resource: network}}, cidr: 10.7.0.0/24}}}}
  firewall:
    type: OS::Neutron::SecurityGroup
    properties:
      rules: [{{protocol: tcp, port_range_min: 443, port_range_max: 443}}]
  {DATABASE}:
    type: OS::Nova::Server
    properties:
      image: cirros
      flavor: {{get_param: {FLAVOR}}}
      networks: [{{subnet: {{get_resource: subnet}}}}]
      security_groups: [{{get_resource: firewall}}]
  setup: {{type: OS::Heat::SoftwareConfig, properties: {{config: {{get_file: {SCRIPT}}}}}}}
  session_key: {{type: OS::Heat::RandomString}}
  web:
    type: OS::Heat::ResourceGroup
    depends_on: {DATABASE}
    properties:
      count: {{get_param: web_count}}
      resource_def: {{type: OS::Neutron::Port, properties: {{network: {{get_resource: network}}}}}}
outputs:
  session_key: {{value: {{get_attr: [session_key, value]}}, description: Signs the customers' cookies.}}
  database_networks: {{value: {{get_attr: [{DATABASE}, networks]}}}}
  address_of_the_storefronts_health_check: {{value: "https://storefront.example.com/{"0123456789abcdef" * 5}"}}
"""


def furnish(user):
    """Makes a stack that has been updated and has drifted, one that has failed, and one that waits."""
    files, tags = (
        {SCRIPT: "#!/bin/sh\napt-get install postgresql\n"},
        "production,owned-by-the-storefront-platform-team",
    )
    user.outcome(shop := user.create(SHOP, {}, template=_TEMPLATE, files=files, tags=tags))
    updated(user, shop, parameters={"web_count": 3}, files={SCRIPT: "#!/bin/sh\napt-get install --yes postgresql\n"})
    neutron = f"{user.url}/sandbox/network/v2.0"
    user.http.put(f"{neutron}/networks/{id_of(user, shop, 'network')}", json={"network": {"name": "renamed-by-hand"}})
    rule = {"direction": "ingress", "protocol": "tcp", "security_group_id": id_of(user, shop, "firewall")}
    user.http.post(f"{neutron}/security-group-rules", json={"security_group_rule": rule})

    port = resource("OS::Neutron::Port", network="private", fixed_ips=[{"ip_address": "10.2.0.5"}])
    inner = {"workers.yaml": json.dumps(template({f"port_of_the_{DATABASE}": port}), indent=2)}
    user.outcome(user.create("batch", {"workers": resource("workers.yaml"), **WAITING}, files=inner))
    undone = user.create("undone", {"doomed": FAILING}, disable_rollback=False)
    until(lambda: user.outcome(undone) == "ROLLBACK_COMPLETE")

    hooks = {"resource_registry": {"resources": {DATABASE: {"hooks": "pre-create"}}}}
    later = {DATABASE: SERVER, "report": resource("OS::Heat::Value", value=[attr("ready", "data"), ref(DATABASE)])}
    user.create("waiting", WAITING | later, environment=hooks)


def every_page(console):
    """Logs in, and yields the name of each page while it is shown."""
    page = console.page

    def stop(name, *texts):
        console.shows(*texts)
        expect(page.locator(".working")).to_have_count(0)
        return name

    page.goto(console.url)
    yield stop("login", "User name")
    console.field("Log in with").select_option("Token")
    yield stop("login-token", "federation")
    console.field("Log in with").select_option("Password")
    console.type_login()
    yield stop("stacks", "rolled back")
    for name, steps, text in (
        ("graph", f"{SHOP}/graph", "complete"),
        ("panel", f"{SHOP}/graph/{DATABASE}", "Addresses"),
        ("details", f"{SHOP}/details", "OS::Nova::Server"),
        ("events", f"{SHOP}/events", "Done in"),
        ("timeline", f"{SHOP}/timeline", "critical path:"),
        ("outputs", f"{SHOP}/outputs", "Reveal"),
        ("template", f"{SHOP}/template", "Revision 2"),
        ("history", f"{SHOP}/history", "--yes"),
        ("drift", f"{SHOP}/drift", "Added in the cloud"),
        ("plan-repair", f"{SHOP}/repair", "to update"),
        ("plan-rollback", f"{SHOP}/rollback/1", "to delete"),
        ("plan-delete", f"{SHOP}/delete", "I accept"),
        ("graph-failed", "batch/graph", "Find the cause"),
        ("why-failed", "batch/why", "Written at"),
        ("rolled-back", "undone/graph", "No resources"),
        ("absent", "absent", "There is no stack"),
        ("why-waiting", "waiting/why", "Gives up"),
        ("graph-waiting", "waiting/graph", "Clear the hook"),
    ):
        console.visit("stacks", steps)
        yield stop(name, text)
    console.press("Stop…")
    yield stop("stop", "Stop this operation?")
    console.press("Close")

    console.visit("stacks", SHOP, "change")
    console.field("web_count").fill("50")
    expect(console.field("web_count")).to_have_attribute("aria-invalid", "true")
    yield stop("change", "Database")
    console.field("web_count").fill("5")
    console.field(FLAVOR).fill("m1.small")
    console.press("Review the plan")
    yield stop("plan-update", "to update")

    console.visit("new")
    yield stop("new-empty", "Write or paste")
    console.field("Stack name").fill("another")
    console.choose({"shop.yaml": _TEMPLATE.replace("cidr:", "cdir:")})
    yield stop("new", "is missing", "cdir")
    console.press("Review the plan")
    yield stop("plan-errors", "This plan has errors")
    console.follow("Back")
    console.choose({"shop.yaml": _TEMPLATE, SCRIPT.rpartition("/")[2]: "true"})
    console.press("Review the plan")
    yield stop("plan-create", "to create")
