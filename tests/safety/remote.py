"""Talking to Heat's API about any stack, root or nested."""

import json

from tests.world import hot, resource


def slow(seconds=0, **properties):
    return resource("OS::Heat::TestResource", wait_secs=seconds, **properties)


class Remote:
    """A stack, as a client of Heat's API sees it."""

    def __init__(self, calor, path):
        self.calor, self.path, self.id = calor, path, path.rpartition("/")[2]

    @classmethod
    def start(cls, calor, resources, files=None, parameters=None, outputs=None, name="s", **body):
        template = hot(resources, parameters=parameters or {}, outputs=outputs or {})
        body |= {"stack_name": name, "template": template, "files": texts(files)}
        status, reply = calor.world.run(calor.http("POST", f"/v1/{calor.project_id}/stacks", body))
        assert status == 201, reply
        return cls(calor, calor.world.run(calor.path_of(name)))

    @classmethod
    def create(cls, calor, *arguments, expect="CREATE_COMPLETE", **options):
        return cls.start(calor, *arguments, **options).ends(expect)

    def send(self, method, suffix="", body=None, **options):
        return self.calor.world.run(self.calor.http(method, self.path + suffix, body, **options))

    def call(self, method, suffix="", body=None, **options):
        status, reply = self.send(method, suffix, body, **options)
        assert status < 300, reply
        return reply

    def refusal(self, method, suffix="", body=None, **options):
        status, reply = self.send(method, suffix, body, **options)
        assert status >= 400, reply
        return status, reply["error"]["message"]

    def put(self, template, files=None, **body):
        self.call("PUT", body={"template": template, "files": texts(files), **body})
        return self

    def patch(self, **body):
        self.call("PATCH", body=body)
        return self

    def act(self, action):
        self.call("POST", "/actions", {action: None})
        return self

    def delete(self):
        self.call("DELETE")
        return self

    def after(self, seconds):
        self.calor.pass_time(seconds)
        return self

    def ends(self, state):
        self.calor.settle()
        assert self.state == state, self.show()["stack_status_reason"]
        return self

    def show(self):
        return self.call("GET")["stack"]

    @property
    def state(self):
        return self.show()["stack_status"]

    def outputs(self):
        return {each["output_key"]: each["output_value"] for each in self.show()["outputs"]}

    def resources(self):
        return {each["resource_name"]: each for each in self.call("GET", "/resources")["resources"]}

    def states(self):
        return {name: each["resource_status"] for name, each in self.resources().items()}

    def ids(self):
        return {name: each["physical_resource_id"] for name, each in self.resources().items()}

    def events(self, name):
        """The status and the reason of each event of a resource, oldest first."""
        found = self.call("GET", "/events", sort_dir="asc")["events"]
        return [(e["resource_status"], e["resource_status_reason"]) for e in found if e["resource_name"] == name]

    def nested(self, name):
        (href,) = (link["href"] for link in self.resources()[name]["links"] if link["rel"] == "nested")
        return Remote(self.calor, href[href.index("/v1/") :])


def texts(files):
    return {name: json.dumps(content) for name, content in (files or {}).items()}
