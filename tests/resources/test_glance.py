"""Images that Glance downloads. The cloud needs the settings in .ci/lab-settings/glance.conf."""

import hashlib
import threading
import uuid
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest

from calor.resources.glance.web_image import WebImage
from calor.template.diagnostics import Invalid
from tests.crashing import crash_then_down, down_through_crashes, up_through_crashes
from tests.internals import IMAGES
from tests.resources.admin import named_after, on_a_real_cloud, projects  # noqa: F401
from tests.world import hot, resource

DISKS = {"one": b"1" * 4096, "two": b"2" * 4096}


@pytest.fixture
def installation(tmp_path):
    (folder := tmp_path / "site").mkdir()
    for name, content in DISKS.items():
        (folder / name).write_bytes(content)
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=folder)) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def image(location, **properties):
    values = {"disk_format": "raw", "container_format": "bare", "location": location} | properties
    return hot({"image": resource("OS::Glance::WebImage", **values)})


def shown(stack, *fields):
    [found] = named_after(stack, IMAGES, visibility="all").values()
    assert found["id"] == stack.physical_id("image")
    return [found.get(field) for field in fields]


def members(stack):
    listed = stack.world.call("image", "GET", f"/images/{stack.physical_id('image')}/members")["members"]
    return [each["member_id"] for each in listed]


@on_a_real_cloud
def test_an_image_is_imported_edited_replaced_and_deleted_through_crashes(admin_world, projects, installation):  # noqa: F811
    stack, (one, two) = admin_world.stack(), (each["id"] for each in projects)
    same = partial(image, f"{installation}/one", name=stack.name, min_ram=8)
    first = same(
        tags=["a"],
        os_distro="debian",
        extra_properties={"a/b": 1, "c": "x"},
        protected=True,
        visibility="shared",
        members=[one],
    )

    up_through_crashes(stack, first)
    id, digest = stack.physical_id("image"), hashlib.sha512(DISKS["one"]).hexdigest()
    assert shown(stack, "status", "os_hash_value", "min_ram", "protected") == ["active", digest, 8, True]
    assert (shown(stack, "tags", "os_distro", "a/b", "c"), members(stack)) == ([["a"], "debian", "1", "x"], [one])
    assert stack.actions(first, converge=True) == {}

    up_through_crashes(stack, same(os_version="12", extra_properties={"c": "y"}, active=False, owner=two))
    assert shown(stack, "id", "status", "protected", "visibility", "owner") == [
        id,
        "deactivated",
        False,
        "private",
        two,
    ]
    assert shown(stack, "tags", "os_distro", "os_version", "a/b", "c") == [[], None, "12", None, "y"]

    stack.up(same(visibility="shared", members=[two]))
    assert (shown(stack, "id", "status"), members(stack)) == ([id, "active"], [two])

    chosen = str(uuid.uuid4())
    up_through_crashes(
        stack, image(f"{installation}/two", name=stack.name, id=chosen, active=False, visibility="community")
    )
    assert shown(stack, "id", "status", "os_hash_value") == [
        chosen,
        "deactivated",
        hashlib.sha512(DISKS["two"]).hexdigest(),
    ]

    down_through_crashes(stack)
    crash_then_down(admin_world.stack(), same(visibility="community"), "POST .*/images$")
    assert named_after(stack, IMAGES, visibility="all") == {}


@on_a_real_cloud
def test_a_failed_download_fails_the_resource_and_the_next_attempt_replaces_it(world, installation, tmp_path):
    stack = world.stack()
    template = image(f"{installation}/late", name=stack.name, protected=True)

    assert "could not import" in stack.up(template, expect="CREATE_FAILED").reason

    (tmp_path / "site" / "late").write_bytes(DISKS["one"])
    assert stack.actions(template) == {"image": "replace"}
    stack.up(image(f"{installation}/late", name=stack.name))
    assert shown(stack, "status", "size") == ["active", 4096]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("properties", "complaint"),
    [({"container_format": "ami"}, "Invalid mix of disk and container"), ({"members": ["x"]}, "visibility is shared")],
)
def test_properties_that_glance_would_refuse_together_are_refused_in_the_plan(
    world, installation, properties, complaint
):
    [error] = world.stack().errors(image(f"{installation}/one", **properties))

    assert complaint in error


def test_a_replacement_cannot_keep_the_id():
    old = {"id": str(uuid.uuid4()), "min_ram": 0}

    with pytest.raises(Invalid, match="never takes an id twice"):
        WebImage().effect("min_ram", old, old | {"min_ram": 8})
