"""Plans as calor's own commands make them, for stories in a `World`."""

from calor.preflight import CODES
from tests.world import attr, ref, resource

NET = {
    "net": resource("OS::Neutron::Net"),
    "subnet": resource("OS::Neutron::Subnet", network=ref("net"), cidr="10.8.0.0/24"),
}
WORD = {"word": resource("OS::Heat::RandomString")}


def server(**properties):
    defaults = {"image": "cirros", "flavor": "m1.tiny", "networks": [{"allocate_network": "none"}]}
    return resource("OS::Nova::Server", **{key: value for key, value in (defaults | properties).items() if value})


def group(count, member, rolling=None, **properties):
    made = resource("OS::Heat::ResourceGroup", count=count, resource_def=member, **properties)
    return made | ({"update_policy": {"rolling_update": rolling}} if rolling else {})


def known_later(text):
    """A text that hangs on the new resource WORD."""
    return {"str_split": [",", {"list_join": [",", [text, attr("word", "value")]]}, 0]}


class Look:
    """The plan to bring a stack to a template, or with None to delete it."""

    def __init__(self, stack, template=None, parameters=None, *, ignore=(), **options):
        self._stack = stack
        if template is None:
            self._proposal = stack.propose_deletion(ignore)
        else:
            self._proposal = stack.propose(template, parameters, ignore=ignore, **options)
        assert {each.code for each in self._proposal.plan.errors} <= set(CODES), list(
            map(str, self._proposal.plan.errors)
        )
        self.json = self._proposal.to_json()

    def messages(self, severity, code):
        return [
            each["message"] for each in self.json["diagnostics"] if (each["severity"], each["code"]) == (severity, code)
        ]

    @property
    def verdicts(self):
        return [(each["severity"], each["code"]) for each in self.json["diagnostics"]]

    @property
    def quota(self):
        return {each["name"]: each for each in self.json["quota"]}

    @property
    def needs(self):
        """A number where it is exact, and otherwise its bounds."""
        bounds = {name: (each["least"], each["needed"]) for name, each in self.quota.items()}
        return {name: most if least == most else (least, most) for name, (least, most) in bounds.items()}

    @property
    def users(self):
        return {
            (each["address"], each["kind"], each["effect"], each["resource"]) for each in self.json["outside_users"]
        }

    def notes(self, address):
        return next(each["notes"] for each in self.json["changes"] if each["address"] == address)

    def apply(self):
        world, self._stack.id = self._stack.world, self._proposal.stack.id
        return world.run(world.apply(self._proposal))
