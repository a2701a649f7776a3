"""OS::Swift::Container and AWS::S3::Bucket."""

import pytest

from tests.crashing import crash_then_down, down_through_crashes, up_through_crashes
from tests.internals import installed, storage
from tests.resources.swift.guests import at, swift  # noqa: F401
from tests.world import REAL_CLOUD, attr, hot, ref, resource, under

# ruff: noqa: F811
real = pytest.mark.real_service
HOST = "127.0.0.1" if REAL_CLOUD else "sandbox.invalid"


def container(**properties):
    return resource("OS::Swift::Container", **properties)


def bucket(**properties):
    return resource("AWS::S3::Bucket", **properties)


def shown(*names):
    return {"ref": {"value": ref("box")}} | {name: {"value": attr("box", name)} for name in names}


@real
@under("default", "rgw")
def test_a_container_is_made_as_stated_replaced_under_its_name_and_purged(world, swift):
    name, stack = swift.name(), world.stack()

    def template(colour):
        metadata = {"X-Container-Meta": {"Colour": colour, "Size": 3, "Temp-URL-Key": "hush"}}
        more = {"X-Container-Read": ".r:*", "X-Container-Write": "a:b", "X-Account-Meta": {"Calor-Test": name}}
        outputs = shown("DomainName", "WebsiteURL", "RootURL", "ObjectCount", "BytesUsed", "HeadContainer")
        return hot({"box": container(name=name, PurgeOnDelete=True, **metadata, **more)}, outputs=outputs)

    stack.up(template("red"))
    found = swift.head(name)
    assert (found["x-container-meta-colour"], found["x-container-meta-size"]) == ("red", "3")
    assert (found["x-container-read"], found["x-container-write"]) == (".r:*", "a:b")
    assert swift.head()["x-account-meta-calor-test"] == name
    world.run(storage.set_metadata(world.cloud, headers={"X-Remove-Account-Meta-Calor-Test": "x"}))

    for each in ("page", "a/b ü?#%2F", "a/../b", ".."):
        swift.put(name, each, body=b"hello")
    assert swift.objects(name) == ["..", "a/../b", "a/b ü?#%2F", "page"]
    outputs = stack.up(template("red")).outputs()
    assert at("GET", f"{outputs['WebsiteURL']}/page").text == "hello"
    assert (outputs["ref"], outputs["WebsiteURL"]) == (name, f"{outputs['RootURL']}/{name}")
    assert (outputs["DomainName"], outputs["ObjectCount"], outputs["BytesUsed"]) == (HOST, 4, 20)
    assert outputs["HeadContainer"]["x-container-meta-colour"] == "red"
    assert "hush" not in str(outputs)

    assert "deleted first" in str(stack.plan(template("blue"))["box"])
    stack.up(template("blue"))
    assert (swift.head(name)["x-container-meta-colour"], swift.objects(name)) == ("blue", [])
    world.run(storage.set_metadata(world.cloud, headers={"X-Remove-Account-Meta-Calor-Test": "x"}))

    stack.down()
    assert swift.head(name) is None


@real
@pytest.mark.parametrize("box", [container(), bucket()], ids=["container", "bucket"])
def test_objects_keep_a_container_from_being_deleted(world, swift, box):
    stack = world.up(hot({"box": box}))
    swift.put(name := stack.physical_id("box"), "precious")

    assert "is not empty" in stack.down("DELETE_FAILED").reason
    assert swift.objects(name) == ["precious"]

    world.run(storage.delete(world.cloud, name, "precious"))
    stack.down()
    assert swift.head(name) is None


@real
def test_somebody_elses_container_is_neither_taken_over_nor_purged(world, swift):
    name = swift.name()
    template = hot({"box": container(name=name, PurgeOnDelete=True)})
    former = world.up(template)
    swift.purge(name)
    swift.put(name)
    swift.put(name, "theirs")

    refused = world.up(template, expect="CREATE_FAILED")
    assert "already exists" in refused.reason
    external = world.up(hot({"box": {"type": "OS::Swift::Container", "external_id": name}}, outputs=shown("BytesUsed")))
    assert external.outputs() == {"ref": name, "BytesUsed": 0}

    for stack in (former, refused, external):
        stack.down()
    assert swift.objects(name) == ["theirs"]


@real
@pytest.mark.skipif(not REAL_CLOUD, reason="the sandbox serves no websites")
def test_a_public_bucket_is_a_website_until_it_is_replaced_by_a_private_one(world, swift):
    def template(access):
        installation = {"IndexDocument": "index.html", "ErrorDocument": "error.html"}
        box = bucket(AccessControl=access, WebsiteConfiguration=installation, Tags=[{"Key": "team", "Value": "web"}])
        return hot({"box": box}, outputs=shown("WebsiteURL"))

    stack = world.up(template("PublicReadWrite"))
    name, url = stack.outputs()["ref"], stack.outputs()["WebsiteURL"]
    pages = {"index.html": b"home", "404error.html": b"lost"}
    for page, text in pages.items():
        swift.put(name, page, body=text)
    assert [at("GET", f"{url}/{page}").text for page in ("", "nowhere")] == ["home", "lost"]
    assert (swift.head(name)["x-container-meta-s3-tag-team"], swift.head(name)["x-container-write"]) == ("web", "*:*")
    for page in pages:
        world.run(storage.delete(world.cloud, name, page))

    stack.up(template("Private"))
    assert swift.containers(stack) == [stack.outputs()["ref"]] != [name]
    assert at("GET", stack.outputs()["WebsiteURL"] + "/").status_code == 401


@real
@under("default", "rgw")
@pytest.mark.slow
def test_containers_are_neither_doubled_nor_left_behind_by_crashes(world, swift):
    stack, name = world.stack(), swift.name()

    def template(word):
        metadata = {"X-Container-Meta": {"Word": word}, "PurgeOnDelete": True}
        tags = [{"Key": "word", "Value": word}]
        return hot({"named": container(name=name, **metadata), "box": container(**metadata), "s3": bucket(Tags=tags)})

    for word in ("ash", "elm"):
        up_through_crashes(stack, template(word))
        assert swift.containers(stack) == [stack.physical_id("box"), stack.physical_id("s3")]
        assert swift.head(name)["x-container-meta-word"] == word
        swift.put(stack.physical_id("box"), "a")
    down_through_crashes(stack)
    assert (swift.containers(stack), swift.head(name)) == ([], None)

    for box in (container(), bucket()):
        crash_then_down(stack := world.stack(), hot({"box": box}), "PUT ")
        assert swift.containers(stack) == []


@pytest.mark.parametrize(
    ("box", "complaint"),
    [
        (container(name="a/b"), "container's name"),
        (container(name=".."), "container's name"),
        (container(**{"X-Container-Meta": {"two words": "x"}}), "name of an HTTP header"),
        (container(**{"X-Container-Read": "a\nb"}), "line break"),
        (bucket(Tags=[{"Key": "a:b", "Value": "x"}]), "name of an HTTP header"),
    ],
)
def test_what_cannot_be_sent_to_swift_is_a_problem_of_the_template(box, complaint):
    [problem] = installed()[box["type"]].problems(box["properties"])

    assert complaint in problem.message


@under("minimal")
def test_a_cloud_without_swift_says_so(world, sandbox):
    assert "needs the object-store service" in world.stack().errors(hot({"box": container()}))[0]


@under("minimal")
def test_a_transport_that_needs_swift_is_refused_in_the_plan_on_a_cloud_without_it(world, sandbox):
    handle = resource("OS::Heat::WaitConditionHandle", signal_transport="TEMP_URL_SIGNAL")
    server = resource("OS::Heat::DeployedServer", software_config_transport="POLL_TEMP_URL")

    errors = world.stack().errors(hot({"handle": handle, "server": server}))

    assert ["needs the object-store service" in error for error in errors] == [True, True]


@real
def test_an_imported_container_that_another_stack_made_again_stays(world, swift):
    name = swift.name()
    template = hot({"box": container(name=name, PurgeOnDelete=True)})
    swift.put(name)
    old = world.up(template, imports={"box": name})
    swift.purge(name)
    new = world.up(template)
    swift.put(name, "page", body=b"hello")

    old.down()
    assert swift.objects(name) == ["page"]
    new.down()
    assert not swift.head(name)
