import pytest

from calor.api.access_rules import AccessRule


@pytest.mark.parametrize(
    ("pattern", "path", "is_allowed"),
    [
        ("/v1/p/stacks", "/v1/p/stacks", True),
        ("/v1/p/stacks", "/v1/p/stacks/s", False),
        ("/v1/p/stacks", "/x/v1/p/stacks", False),
        ("/v1/*/stacks", "/v1/project/stacks", True),
        ("/v1/*/stacks", "/v1//stacks", False),
        ("/v1/*/stacks", "/v1/a/b/stacks", False),
        ("/v1/{project_id}/stacks/*", "/v1/project/stacks/s", True),
        ("/v1/*/stacks/ci-*/*", "/v1/p/stacks/ci-7/id", True),
        ("/v1/*/stacks/ci-*/*", "/v1/p/stacks/prod/id", False),
        ("/v1/**", "/v1/p/stacks/s/id", True),
        ("/v1/*/stacks**", "/v1/p/stacks", True),
        ("/v1/**/events", "/v1/p/stacks/s/id/events", True),
        ("/v1/**/events", "/v1/p/stacks/s/events/1", False),
        ("**", "/v1", True),
        ("/v1/a.c", "/v1/abc", False),
        ("/" + "**a" * 70 + "b", "/" + "a" * 2000, False),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_rules_path_has_keystones_wildcards(pattern, path, is_allowed):
    assert AccessRule("orchestration", "GET", pattern).allows("orchestration", "GET", path) is is_allowed
