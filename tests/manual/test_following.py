"""The README and the tutorial do what they show."""

import pytest
import yaml

from calor.sandbox import ACCOUNTS
from tests.cli.served import ServedSandbox
from tests.manual.pages import steps
from tests.manual.reader import ROOT


@pytest.fixture
def own_cloud(reader):
    """The README's cloud `mine`."""
    served, demo = ServedSandbox(), ACCOUNTS["demo"]
    auth = {"auth_url": f"{served.url}/identity/v3", "username": demo.username, "password": demo.password}
    auth |= {"project_name": "demo", "user_domain_name": "Default", "project_domain_name": "Default"}
    (folder := reader.home / ".config/openstack").mkdir(parents=True)
    (folder / "clouds.yaml").write_text(yaml.safe_dump({"clouds": {"mine": {"auth": auth}}}))
    yield served
    served.close()


@pytest.mark.slow
@pytest.mark.usefixtures("installed_demo")
def test_the_readme_does_what_it_shows(reader, own_cloud):
    before = own_cloud.networks()

    for step in steps((ROOT / "README.md").read_text()):
        if step.line.split("#")[0].strip() == "scripts/test":  # It is what runs this.
            assert "scripts/test\n" in (ROOT / ".ci/steps/10-tests").read_text()
        else:
            reader.follow(step)

    assert "Stack web: CREATE_COMPLETE" in "".join(reader.printed)
    assert own_cloud.sandbox.requests.writes
    assert own_cloud.networks() == before
    assert reader.terminals[""].press_ctrl_c() == 0


@pytest.mark.slow
@pytest.mark.usefixtures("installed_demo")
def test_the_tutorial_works_to_its_end(reader):
    for step in steps((ROOT / "docs/tutorial.md").read_text()):
        reader.follow(step)

    assert reader.printed[-1].endswith("Stack blog: DELETE_COMPLETE\n")
    assert reader.terminals["Second terminal"].press_ctrl_c() == 0


@pytest.mark.parametrize(
    "block",
    [
        "```console\n$ echo one\ntwo\n```",
        "```console\n$ echo one; echo two\none\n```",
        "```console\n$ echo one\n...\none\n```",
        "```console\n$ echo error: no\nerror: no\n```",
        "```sh\nfalse\n```",
        "```bash\ntrue\n```",
        "1. Type:\n   ```sh\n   true\n   ```",
        '```yaml title="a"\none\n```\n```diff title="a"\n-two\n+three\n```',
    ],
)
def test_a_page_that_is_wrong_or_would_go_unrun_is_caught(reader, block):
    reader.follow(next(steps("```sh\ncd\n```")))

    with pytest.raises(AssertionError):
        for step in steps(block):
            reader.follow(step)
