"""The same things on Heat and on calor give GET replies of one shape. CALOR_TEST_HEAT names a cloud that has Heat."""

import os

import pytest

from tests.api.served import Api
from tests.internals import ROUTES

HEAT = os.environ.get("CALOR_TEST_HEAT")
pytestmark = pytest.mark.skipif(not HEAT, reason="needs a cloud with Heat, named by CALOR_TEST_HEAT")

# Each is listed in docs/api.md. (the end of the route, the start of the place in the reply)
DELIBERATE = [
    *(("/detail", f".stacks[].{key}") for key in ("capabilities", "disable_rollback", "notification_topics")),
    *(("/detail", f".stacks[].{key}") for key in ("parameters", "template_description", "timeout_mins")),
    *(("/export", f".resources.{name}.resource_data") for name in ("first", "config", "child", "group")),
    *(
        ("/export", f".resources.{name}.{key}")
        for name in ("child", "group")
        for key in ("type", "resource_id", "metadata", "files.", "environment.resource_registry.")
    ),
    ("/export", ".resources.group.template.outputs"),
    ("/snapshots", ".snapshots[].data.resources."),
    ("{snapshot_id}", ".snapshot.data.resources."),
    ("{event_id}", ".event.resource_properties."),
    ("{type_name}", ".support_status.version"),
    ("{type_name}/template", ".Resources.RandomString.Properties.character_"),
]
QUERIES = {
    "/stacks": [{"tags": "blue", "limit": 1, "with_count": True}],
    "/stacks/{stack_name}/{stack_id}/resources": [{}, {"nested_depth": 1}, {"with_detail": True, "name": "first"}],
    "/stacks/{stack_name}/{stack_id}/events": [{}, {"nested_depth": 1}],
    "/resource_types": [{}, {"with_description": True}],
    "/resource_types/{type_name}/template": [{}, {"template_type": "hot"}],
}


@pytest.fixture(scope="module")
def sides(api, others, furnish):
    heat = Api(HEAT)
    names = furnish(heat)
    yield [(heat, Api(f"{HEAT}-admin"), names), (api, others.admin, furnish(api))]
    heat.call("DELETE", "/software_deployments/{deployment_id}".format(**names))
    heat.call("DELETE", "/software_configs/{config_id}".format(**names))
    heat.delete("/stacks/{stack_name}/{stack_id}".format(**names))


def shape(value, place=""):
    """Each place in a reply, with its type. A list's items share one place."""
    found = {(place, "number" if type(value) in (int, float) else type(value).__name__)}
    if isinstance(value, dict):
        found = found.union(*(shape(item, f"{place}.{key}") for key, item in value.items()))
    return found.union(*(shape(item, f"{place}[]") for item in value)) if isinstance(value, list) else found


def own_part(body, names):
    """A list of the project's things, cut down to those made for this test."""
    for key in ("stacks", "software_configs", "software_deployments"):
        if key in body:
            return body | {key: [each for each in body[key] if each["id"] in names.values()]}
    return body


@pytest.mark.parametrize(
    ("path", "query"),
    [(each.path, query) for each in ROUTES if each.method == "GET" for query in QUERIES.get(each.path, [{}])],
    ids=str,
)
def test_a_reply_has_the_same_keys_and_types(sides, path, query):
    def ask(member, admin, names):
        client = admin if path == "/services" else member
        reply = client.send("GET", path.replace(":path}", "}").format(**names), **query)
        return reply.status_code, shape(own_part(reply.json(), names))

    (heats_status, heats), (status, ours) = (ask(*side) for side in sides)

    excused = tuple(place for end, place in DELIBERATE if path.endswith(end))
    differences = sorted((*each, "Heat" if each in heats else "calor") for each in heats ^ ours)
    differences = [f"{place}: {kind} on {who}" for place, kind, who in differences if not place.startswith(excused)]
    assert status == heats_status
    assert not differences, "\n".join(differences)


@pytest.mark.parametrize("query", [{}, {"sort_keys": "event_time"}, {"sort_dir": "desc"}], ids=str)
def test_events_come_in_the_same_order(sides, query):
    def first(member, admin, names):
        events = member.get("/stacks/{stack_name}/{stack_id}/events".format(**names), **query)["events"]
        return events[0]["resource_status"]

    assert first(*sides[0]) == first(*sides[1])
