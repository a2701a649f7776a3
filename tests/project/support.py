"""A project of two stacks, `base` and `app`, in a stage that has the test's own name."""

from tests.world import hot, resource

SECRET = "s3cret-of-the-team"


def strings(*names, **defaults):
    given = {name: {"type": "string", "default": value} for name, value in defaults.items()}
    return {name: {"type": "string"} for name in names} | given


def outputs(**values):
    return {name: {"value": value} for name, value in values.items()}


def param(name):
    return {"get_param": name}


def thing(**properties):
    return resource("OS::Heat::TestResource", **properties)


def base(generation="1", **properties):
    """Its output `id` changes with `generation`, to a value that is not known until then."""
    made = {"thing": thing(update_replace_value=generation, **properties)}
    return hot(made, outputs=outputs(id={"get_resource": "thing"}))


def app(**properties):
    return hot({"thing": thing(value=param("id"), **properties)}, parameters=strings("id"))


def volume_app():
    """Another `id` replaces its volume."""
    volume = resource("OS::Cinder::Volume", size=1, scheduler_hints={"id": param("id")})
    return hot({"volume": volume}, parameters=strings("id"))


def write_project(calor, base_template=None, app_template=None, stage=None, top=None, **of_app):
    """The file lists `app` first, so that its order is not the one to work in."""
    calor.write("base.yaml", base_template or base())
    calor.write("app.yaml", app_template or app())
    stacks = {"app": {"template": "app.yaml", **(of_app or {"parameters_from": ["base"]})}}
    stacks["base"] = {"template": "base.yaml"}
    calor.write("calor.yaml", {**(top or {}), "stacks": stacks, "stages": {getattr(calor, "name", "prod"): stage}})


def results(document):
    return [(each["address"].partition("/")[2], each["result"]) for each in document["stacks"]]


def plans(document):
    return {each["address"].partition("/")[2]: each["plan"] for each in document["stacks"]}


def actions(plan):
    return {each["address"]: ("" if each["certain"] else "may ") + each["action"] for each in plan["changes"]}


def values(calor, stack):
    return {name: each["value"] for name, each in calor(f"show {stack} -f json").json["parameters"].items()}


def output(calor, stack, name):
    return calor(f"outputs {stack} {name} -f json").json["value"]
