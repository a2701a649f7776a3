"""A small client for any service that speaks the Heat API, found through clouds.yaml."""

import time
import uuid

import openstack


class Refused(Exception):
    """The service answered a request with an error status."""

    def __init__(self, response):
        super().__init__(f"{response.status_code}: {response.text[:2000]}")
        self.status = response.status_code
        self.text = response.text


class Cloud:
    def __init__(self, name=None):
        self.sdk = openstack.connect(cloud=name) if name else openstack.connect()
        # `orchestration_endpoint_override` lets two services share one Keystone.
        url = self.sdk.config.get_endpoint("orchestration") or self.sdk.session.get_endpoint(
            service_type="orchestration"
        )
        self.url = url.rstrip("/").replace("%(project_id)s", self.sdk.current_project_id)
        self.made = []

    def call(self, method, path, body=None, **query):
        response = self.sdk.session.request(
            self.url + path, method, json=body, params=query, headers={"Accept": "application/json"}, raise_exc=False
        )
        if response.status_code >= 400:
            raise Refused(response)
        return response.json() if response.content else None

    def start(self, template, parameters=None, **more):
        """Ask for a new stack and return at once."""
        name = f"t{uuid.uuid4().hex[:8]}"
        body = {"stack_name": name, "template": template, "parameters": parameters or {}, **more}
        stack = Stack(self, name, self.call("POST", "/stacks", body)["stack"]["id"])
        self.made.append(stack)
        return stack

    def create(self, template, parameters=None, **more):
        return self.start(template, parameters, **more).wait("CREATE_COMPLETE")

    def with_subnet(self, template):
        """The template's text, with the id of the project's subnet in place of SUBNET."""
        return template.replace("SUBNET", self.sdk.network.find_subnet("private-subnet").id)

    def server(self, server_id):
        """The server as the compute service itself reports it, or None."""
        response = self.sdk.compute.get(f"/servers/{server_id}", microversion="2.47")
        return response.json()["server"] if response.status_code == 200 else None

    def clean_up(self):
        while self.made:
            self.made.pop().delete()


class Stack:
    def __init__(self, cloud, name, id):
        self.cloud, self.name, self.id = cloud, name, id
        self.path = f"/stacks/{name}/{id}"

    def show(self, outputs=False):
        return self.cloud.call("GET", self.path, resolve_outputs=str(outputs))["stack"]

    def settled(self, action, timeout=300):
        """The stack, once `action` has ended either way."""

        def ended():
            stack = self.show()
            state = stack["stack_status"]
            return stack if state.startswith(action) and not state.endswith("PROGRESS") else None

        return until(ended, timeout)

    def wait(self, status, timeout=300):
        stack = self.settled(status.split("_")[0], timeout)
        assert stack["stack_status"] == status, stack["stack_status_reason"]
        return self

    def start_update(self, template, parameters=None, **more):
        """Ask for an update and return once the service has begun it."""
        before = self.events(limit=1, sort_dir="desc")
        self.cloud.call("PUT", self.path, {"template": template, "parameters": parameters or {}, **more})
        until(lambda: self.events(limit=1, sort_dir="desc") != before)
        return self

    def update(self, template, parameters=None, **more):
        return self.start_update(template, parameters, **more).wait("UPDATE_COMPLETE")

    def preview(self, template, parameters=None, **more):
        """What an update would do, nested stacks included: {change: resource names}."""
        body = {"template": template, "parameters": parameters or {}, **more}
        reply = self.cloud.call("PUT", f"{self.path}/preview", body, show_nested="true")
        return {
            change: sorted(r["resource_name"] for r in resources)
            for change, resources in reply["resource_changes"].items()
        }

    def delete(self, timeout=300):
        if self.show()["stack_status"] != "DELETE_COMPLETE":
            self.cloud.call("DELETE", self.path)
            self.wait("DELETE_COMPLETE", timeout)

    def outputs(self):
        return {o["output_key"]: o["output_value"] for o in self.show(outputs=True)["outputs"]}

    def resources(self, **query):
        listed = self.cloud.call("GET", f"{self.path}/resources", **query)["resources"]
        return {r["resource_name"]: r for r in listed}

    def status_of(self, name):
        return self.resources().get(name, {}).get("resource_status")

    def physical_id(self, name):
        return self.resources()[name]["physical_resource_id"]

    def metadata(self, name):
        return self.cloud.call("GET", f"{self.path}/resources/{name}/metadata")["metadata"]

    def signal(self, name, data=None):
        self.cloud.call("POST", f"{self.path}/resources/{name}/signal", data)

    def events(self, **query):
        return self.cloud.call("GET", f"{self.path}/events", **query)["events"]

    def nested(self, name):
        link = next(x for x in self.resources()[name]["links"] if x["rel"] == "nested")
        return Stack(self.cloud, *link["href"].split("/")[-2:])


def until(condition, timeout=300):
    """Poll at 3% of the time spent so far, so short and long waits are both timed closely."""
    start = time.monotonic()
    while not (result := condition()):
        spent = time.monotonic() - start
        if spent > timeout:
            raise TimeoutError(f"still waiting after {timeout} s")
        time.sleep(max(0.01, spent * 0.03))
    return result
