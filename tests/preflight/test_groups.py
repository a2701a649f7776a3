"""What a plan tells of a group that its template does not show."""

import pytest

from tests.preflight.plans import Look, group, server
from tests.world import hot, resource

RESIZED = server(flavor="m1.small")


@pytest.mark.quick_cases(1)
@pytest.mark.parametrize(
    ("member", "rolling", "notes"),
    [
        (server(name="renamed"), None, []),
        (RESIZED, None, ["5 of its 5 members go down together, since it has no rolling update policy"]),
        (RESIZED, {"max_batch_size": 2}, ["2 of its 5 members go down together; at least 3 stay in service"]),
        (
            RESIZED,
            {"max_batch_size": 3, "min_in_service": 4},
            ["3 of its 5 members go down together; at least 4 stay in service"],
        ),
        (
            server(user_data="new"),
            {"min_in_service": 5},
            ["1 of its 5 members goes down at a time; at least 5 stay in service"],
        ),
    ],
)
def test_a_plan_says_how_many_members_go_down_together(world, member, rolling, notes):
    stack = world.up(hot({"web": group(5, server())}))
    assert Look(stack, hot({"web": group(5, member, rolling)})).notes("web") == notes


def test_what_stops_deep_inside_a_member_counts_and_a_group_that_only_grows_has_no_note(world):
    stack = world.up(hot({"web": group(2, group(1, server()))}))
    assert Look(stack, hot({"web": group(3, group(1, server()))})).notes("web") == []
    [note] = Look(stack, hot({"web": group(3, group(1, RESIZED))})).notes("web")
    assert note.startswith("2 of its 2 members go down together")


def test_a_scaling_group_that_can_spare_no_member_says_that_it_swaps_them(world):
    def scaling(member):
        policy = {"min_in_service": 1}
        return resource("OS::Heat::AutoScalingGroup", min_size=1, max_size=2, resource=member, rolling_updates=policy)

    look = Look(world.up(hot({"web": scaling(server())})), hot({"web": scaling(RESIZED)}))
    assert look.notes("web") == ["1 of its members is swapped for a new one; at least 1 stays in service"]


def test_a_plan_shows_the_indexes_that_the_group_will_remember_as_removed(world):
    def template(*removed, **more):
        policies = [{"resource_list": list(removed)}]
        outputs = {"removed": {"value": {"get_attr": ["web", "removed_rsrc_list"]}}}
        return hot(
            {"web": group(3, resource("OS::Heat::TestResource"), removal_policies=policies, **more)}, outputs=outputs
        )

    stack = world.up(template())
    by_id = stack.physical_id("web/2")
    for step, indexes in [
        (template(), []),
        (template("10", 0), ["0", "10"]),
        (template(by_id), ["0", "2", "10"]),
        (template(), ["0", "2", "10"]),
        (template(), ["0", "2", "10"]),
        (template("0", removal_policies_mode="update"), ["0"]),
        (template(removal_policies_mode="update"), []),
    ]:
        look = Look(stack, step)
        assert look.json["removed_members"] == [{"address": "web", "indexes": indexes}] * bool(indexes)
        look.apply()
        assert sorted(stack.outputs()["removed"], key=int) == indexes
