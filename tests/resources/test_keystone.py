"""Keystone's types, and names in domains."""

import pytest

from tests.crashing import crash_then_down, down_through_crashes, up_through_crashes
from tests.internals import SECURITY_GROUPS, installed, keystone
from tests.resources.admin import PROJECTS, named_after, on_a_real_cloud, projects  # noqa: F401
from tests.world import attr, hot, ref, resource

DOMAINS, USERS, GROUPS, ROLES = map(keystone, ("domain", "user", "group", "role"))
REGIONS, SERVICES, ENDPOINTS = map(keystone, ("region", "service", "endpoint"))


def of(kind, **properties):
    return resource(f"OS::Keystone::{kind}", **properties)


def on(project, role="member"):
    return {"role": role, "project": project}


def grants(world, kind, id):
    """(role, project or domain) as ids."""
    listed = world.call("identity", "GET", "/role_assignments", **{f"{kind}.id": id})["role_assignments"]
    return {(each["role"]["id"], next(iter(each["scope"].values()))["id"]) for each in listed}


def ids_of(world, kind, name):
    return world.run(installed().look_up(world.cloud, f"keystone.{kind}", name)).ids


def organisation(name, edited=False, suffix=""):
    """`suffix` renames every resource but the domain, and leaves the objects' names."""
    domain, project, role, group, user = (
        ref("domain"),
        *(ref(each + suffix) for each in ("project", "role", "group", "user")),
    )
    label, note = ("two", {}) if edited else ("one", {"description": "first"})
    common = {"name": f"{name}-{label}", "domain": domain}
    on_project, on_domain = on(project, role), {"role": role, "domain": domain}
    extras = {} if edited else {"email": "a@example.org", "default_project": project, "groups": [group]}
    resources = {
        "project": of("Project", **common, **note, tags=[] if edited else ["a", 1], enabled=not edited),
        "role": of("Role", name=f"{name}-{label}"),
        "group": of("Group", **common, **note, roles=[on_domain if edited else on_project]),
        "user": of(
            "User", **common, **note, **extras, password=f"secret-{label}", roles=[] if edited else [on_project]
        ),
        "to_user": of("UserRoleAssignment", user=user, roles=[on(project, "reader") if edited else on_domain]),
        "to_group": of("GroupRoleAssignment", group=group, roles=[on(project, "reader") if edited else on_domain]),
    }
    outputs = {
        "project": {"value": attr(f"project{suffix}")},
        "user": {"value": attr(f"user{suffix}")},
        "assignment": {"value": ref(f"to_user{suffix}")},
    }
    renamed = {key + suffix: each for key, each in resources.items()}
    return hot({"domain": of("Domain", name=f"{name}-{label}", **note), **renamed}, outputs=outputs)


def everything(stack):
    return [named_after(stack, each) for each in (DOMAINS, PROJECTS, ROLES, GROUPS, USERS)]


@on_a_real_cloud
def test_an_organisation_is_made_edited_replaced_and_deleted_through_crashes(admin_world):
    world, stack = admin_world, admin_world.stack()
    [reader] = ids_of(world, "role", "reader")

    up_through_crashes(stack, organisation(stack.name))

    assert [list(each) for each in everything(stack)] == [["one"]] * 5
    domain, project, role, group, user = (each["one"] for each in everything(stack))
    assert [each["description"] for each in (domain, project, group, user)] == ["first"] * 4
    assert (domain["enabled"], sorted(project["tags"]), user["email"]) == (True, ["1", "a"], "a@example.org")
    both = {(role["id"], project["id"]), (role["id"], domain["id"])}
    assert grants(world, "user", user["id"]) == grants(world, "group", group["id"]) == both
    assert [each["id"] for each in world.call("identity", "GET", f"/users/{user['id']}/groups")["groups"]] == [
        group["id"]
    ]
    common = {"name": f"{stack.name}-one", "domain_id": domain["id"], "enabled": True}
    assert stack.outputs() == {
        "project": common | {"parent_id": domain["id"], "is_domain": False},
        "user": common | {"default_project_id": project["id"], "password_expires_at": None},
        "assignment": "to_user",
    }
    for kind, found in (("project", project), ("user", user), ("group", group)):
        assert ids_of(world, kind, f"{found['name']}{{{domain['name']}}}") == (found["id"],)
        assert ids_of(world, kind, f"{found['name']}{{default}}") == ()
    assert stack.actions(organisation(stack.name), converge=True) == {}

    # The group's role on the domain moves from the assignment to the group itself.
    up_through_crashes(stack, organisation(stack.name, edited=True))

    edited = [each["two"] for each in everything(stack)]
    assert [each["id"] for each in edited] == [each["id"] for each in (domain, project, role, group, user)]
    assert not any(each["description"] for each in edited)
    assert (edited[1]["tags"], edited[1]["enabled"]) == ([], False)
    assert (edited[4].get("email"), edited[4].get("default_project_id")) == (None, None)
    assert world.call("identity", "GET", f"/users/{user['id']}/groups")["groups"] == []
    assert grants(world, "user", user["id"]) == {(reader, project["id"])}
    assert grants(world, "group", group["id"]) == {(reader, project["id"]), (role["id"], domain["id"])}
    change = {"user": {"original_password": "secret-two", "password": "secret-three"}}
    world.call("identity", "POST", f"/users/{user['id']}/password", change)

    stack.up(organisation(stack.name, edited=True, suffix="_b"))

    assert [list(each) for each in everything(stack)] == [["two"]] * 5
    assert [each["two"]["id"] == old["id"] for each, old in zip(everything(stack), edited, strict=True)] == [True] + [
        False
    ] * 4
    assert grants(world, "user", stack.physical_id("user_b")) == {(reader, stack.physical_id("project_b"))}

    last = stack.physical_id("project_b")
    down_through_crashes(stack)

    assert everything(stack) == [{}] * 5
    assert not [each for each in world.list(SECURITY_GROUPS) if each["project_id"] in (project["id"], last)]


@on_a_real_cloud
def test_a_replaced_project_lends_its_name_and_a_rollback_returns_it(admin_world, projects):  # noqa: F811
    stack = admin_world.stack()
    name = f"{stack.name}-p"
    first = stack.up(hot({"p": of("Project", name=name)})).physical_id("p")
    moved = {"p": of("Project", name=name, parent=projects[0]["name"])}
    failing = {"next": resource("OS::Heat::TestResource", depends_on="p", fail=True)}

    stack.up(hot(moved | failing), rollback=True, expect="ROLLBACK_COMPLETE")
    assert {key: each["id"] for key, each in named_after(stack, PROJECTS).items()} == {"p": first}

    up_through_crashes(stack, hot(moved))
    assert [each["parent_id"] for each in named_after(stack, PROJECTS).values()] == [projects[0]["id"]]
    stack.down()


@on_a_real_cloud
def test_a_domain_keeps_what_others_put_in_it_and_cannot_take_in_a_project(admin_world):
    world, stack = admin_world, admin_world.stack()
    long = "a_name_that_is_far_longer_than_keystone_allows_for_a_project_or_a_group"
    resources = {"d": of("Domain", name=stack.name), long: of("Project"), "r": of("Role", name=stack.name)}
    stack.up(hot(resources))

    [error] = stack.errors(hot(resources | {long: of("Project", domain=ref("d"))}))
    assert "cannot move a project to another domain" in error
    renamed = {"e": resources["d"], "r": of("Role", name=stack.name, domain=ref("e"))}
    stack.up(hot(renamed))
    assert ids_of(world, "role", f"{stack.name}{{{stack.name}}}") == (stack.physical_id("r"),)
    assert ids_of(world, "role", stack.name) == ()

    stranger = world.run(GROUPS.create(world.cloud, {"name": "stranger", "domain_id": stack.physical_id("e")}))
    assert "still has a group" in stack.down(expect="DELETE_FAILED").reason
    assert world.run(GROUPS.delete(world.cloud, stranger["id"]))
    stack.down()
    assert named_after(stack, DOMAINS) == {}


@on_a_real_cloud
def test_an_assignment_takes_away_only_the_roles_that_it_gave(admin_world, projects):  # noqa: F811
    world, (one, two) = admin_world, (each["id"] for each in projects)
    people = world.up(hot({"a": of("User", roles=[on(one)]), "b": of("User")}))
    a, b, [member] = people.physical_id("a"), people.physical_id("b"), ids_of(world, "role", "member")

    def given(user, key="given"):
        return hot({key: of("UserRoleAssignment", user=user, roles=[on(one), on(two)])})

    stack = world.up(given(a))
    stack.up(given(a, "renamed"))
    assert grants(world, "user", a) == {(member, one), (member, two)}

    stack.up(given(b, "renamed"))
    assert (grants(world, "user", a), grants(world, "user", b)) == ({(member, one)}, {(member, one), (member, two)})

    stack.down()
    crash_then_down(world.stack(), given(b), "PUT .*/roles/")
    assert (grants(world, "user", a), grants(world, "user", b)) == ({(member, one)}, set())


@on_a_real_cloud
def test_a_name_that_is_taken_fails_and_leaves_its_holder(admin_world, projects):  # noqa: F811
    stack = admin_world.up(hot({"p": of("Project", name=projects[0]["name"])}), expect="CREATE_FAILED")

    stack.down()

    assert admin_world.get(PROJECTS, projects[0]["id"]) == projects[0]


def catalogue(name, edited=False, suffix=""):
    label = "two" if edited else "one"
    place = {} if edited else {"region": ref("inner")}
    parent = {} if edited else {"parent_region": ref("outer"), "description": "first"}
    address = {"interface": "admin" if edited else "internal", "url": f"http://127.0.0.1:9/{label}"}
    return hot(
        {
            "outer": of("Region", id=f"{name}-outer"),
            "inner": of("Region", id=f"{name}-inner {suffix}x", enabled=not edited, **parent),
            f"service{suffix}": of("Service", name=f"{name}-{label}", type=f"{name}-{label}", enabled=not edited),
            f"endpoint{suffix}": of(
                "Endpoint", name=f"{name}-{label}", service=ref(f"service{suffix}"), **address, **place
            ),
        }
    )


@on_a_real_cloud
def test_a_catalogue_entry_is_made_edited_replaced_and_deleted_through_crashes(admin_world):
    stack = admin_world.stack()

    def listed():
        return [named_after(stack, each) for each in (REGIONS, SERVICES, ENDPOINTS)]

    up_through_crashes(stack, catalogue(stack.name))
    regions, services, endpoints = listed()
    assert (set(regions), set(services), set(endpoints)) == ({"outer", "inner x"}, {"one"}, {"one"})
    assert (regions["inner x"]["parent_region_id"], regions["inner x"]["description"]) == (
        f"{stack.name}-outer",
        "first",
    )
    assert (endpoints["one"]["region_id"], endpoints["one"]["service_id"]) == (
        regions["inner x"]["id"],
        services["one"]["id"],
    )
    assert ids_of(admin_world, "region", regions["inner x"]["id"]) == (regions["inner x"]["id"],)

    assert set(stack.actions(catalogue(stack.name, edited=True)).values()) == {"update"}
    up_through_crashes(stack, catalogue(stack.name, edited=True))
    region, service, endpoint = (each[key] for each, key in zip(listed(), ("inner x", "two", "two"), strict=True))
    assert (region["parent_region_id"], region["description"], region["enabled"]) == (None, "", False)
    assert (service["id"], service["type"], service["enabled"]) == (services["one"]["id"], f"{stack.name}-two", False)
    assert (endpoint["interface"], endpoint["url"], endpoint["region_id"]) == ("admin", "http://127.0.0.1:9/two", None)

    stack.up(catalogue(stack.name, suffix="b"))
    assert [set(each) for each in listed()] == [{"outer", "inner bx"}, {"one"}, {"one"}]

    down_through_crashes(stack)
    for request in ("POST .*/regions$", "POST .*/endpoints$"):
        crash_then_down(admin_world.stack(), catalogue(stack.name), request)
    assert listed() == [{}] * 3


@on_a_real_cloud
@pytest.mark.parametrize("kind", ["Domain", "Project", "User", "Group", "Role", "Service"])
def test_an_object_whose_reply_was_lost_goes_with_its_stack(admin_world, kind):
    stack, api = admin_world.stack(), keystone(kind.lower())
    properties = {"name": stack.name} | ({"type": stack.name} if kind == "Service" else {})

    crash_then_down(stack, hot({"it": of(kind, **properties)}), f"POST .*{api.path}$")

    assert named_after(stack, api) == {}


@pytest.mark.parametrize("kind", ["Service", "Region"])
def test_what_another_stack_has_in_the_catalogue_is_not_deleted_along_with_its_parent(admin_world, kind):
    outer, inner = admin_world.stack(), admin_world.stack()
    outer.up(hot({"it": of(kind, **{"type": outer.name} if kind == "Service" else {})}))
    parent = outer.physical_id("it")
    endpoint = of("Endpoint", service=parent, interface="public", url="http://127.0.0.1:9/")
    inner.up(hot({"child": endpoint if kind == "Service" else of("Region", parent_region=parent)}))

    assert [each.code for each in outer.propose_deletion().plan.errors] == ["in-use"]
    assert f"`child` of stack {inner.name}" in outer.down(ignore=["in-use"], expect="DELETE_FAILED").reason
    assert admin_world.get(ENDPOINTS if kind == "Service" else REGIONS, inner.physical_id("child"))
    inner.down()
    outer.down()


def test_a_member_finds_their_own_project_by_name(world):
    own = (world.run(world.cloud.session()).project_id,)

    assert ids_of(world, "project", "demo") == ids_of(world, "project", own[0]) == own


@pytest.mark.parametrize(
    ("role", "complaint"),
    [({}, "Either project or domain"), ({"project": "admin", "domain": "default"}, "at the same time")],
)
def test_a_role_is_on_one_project_or_one_domain(admin_world, role, complaint):
    template = hot({"it": of("UserRoleAssignment", user="admin", roles=[{"role": "member", **role}])})

    assert any(complaint in error for error in admin_world.stack().errors(template))


def test_a_plan_does_not_show_a_password(admin_world):
    template = hot({"d": of("Domain"), "u": of("User", domain=ref("d"), password="swordfish")})

    assert "swordfish" not in str(admin_world.stack().plan(template))
