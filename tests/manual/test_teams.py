"""The guide for teams works from an empty repository to a merge, with a new, empty home folder for every step."""

import contextlib
import os
import re
import subprocess
import tempfile
from urllib.parse import parse_qs

import pytest
import yaml

from calor.sandbox import ACCOUNTS
from tests.cli.served import ServedSandbox
from tests.manual.pages import Command, Save, steps
from tests.manual.pipelines import Runners
from tests.manual.reader import ROOT
from tests.server.serving import User, Web

GUIDE = (ROOT / "docs/teams.md").read_text()
EXAMPLE = ROOT / "examples/team"
DEMO = ACCOUNTS["demo"]
NOTES = "/projects/1/merge_requests/7/notes"


def test_the_example_has_the_files_that_the_guide_shows():
    saved = {step.file: step.text for step in steps(GUIDE) if isinstance(step, Save)}

    assert saved == {str(path.relative_to(EXAMPLE)): path.read_text() for path in EXAMPLE.rglob("*") if path.is_file()}


@pytest.fixture
def clouds():
    with contextlib.closing(ServedSandbox()) as dev, contextlib.closing(ServedSandbox()) as prod:
        yield dev, prod


def _follow_guide(reader, runners, dev):
    auth = {"auth_url": f"{dev.url}/identity/v3", "username": DEMO.username, "password": DEMO.password}
    auth |= {"project_name": "demo", "user_domain_name": "Default", "project_domain_name": "Default"}
    (reader.home / "clouds.yaml").write_text(yaml.safe_dump({"clouds": {"dev": {"auth": auth}}}))
    who = " ".join(f"GIT_{role}_NAME=You GIT_{role}_EMAIL=you@example.org" for role in ("AUTHOR", "COMMITTER"))
    reader.follow(
        Command("", f"cd; export PATH={runners.programs}:$PATH OS_CLIENT_CONFIG_FILE=~/clouds.yaml {who}", "")
    )
    for step in steps(GUIDE):
        reader.follow(Command("", f"HOME={tempfile.mkdtemp(dir=runners.folder)}", ""))
        reader.follow(step)


def _settings(prod):
    """What the guide has the team put in the repository's settings."""
    user = User(prod.url, f"{prod.url}/identity/v3", DEMO.username, DEMO.password, "demo")
    url, body = f"{user.auth_url}/users/{user.id}/application_credentials", {"application_credential": {"name": "ci"}}
    credential = user.http.post(url, json=body).json()["application_credential"]
    settings = {f"OS_APPLICATION_CREDENTIAL_{key.upper()}": credential[key] for key in ("id", "secret")}
    settings |= {"OS_AUTH_URL": user.auth_url, "CALOR_STATE_KEY": "prod's passphrase"}
    settings |= {"ADMIN_PASSWORD": "prod's password", "COMMENT_TOKEN": "a-token"}
    assert set(settings) == set(re.findall(r"(?m)^\| `([A-Z_]+)` \|", GUIDE))
    return settings


@pytest.mark.slow
@pytest.mark.parametrize("host", ["github", "gitlab"])
def test_a_pull_request_gets_its_plan_and_a_merge_is_applied(reader, clouds, host, request):
    (dev, prod), repository, gitlab = clouds, reader.home / "shop", Web()
    request.addfinalizer(gitlab.close)
    gitlab.pages[NOTES] = (201, {}, b"{}")
    runners, runs = Runners(reader.home / "runners", repository), []
    _follow_guide(reader, runners, dev)
    settings = _settings(prod) | {"CI_API_V4_URL": gitlab.url}

    def jobs(branch, **how):
        runs.append(getattr(runners, host)(branch, settings, **how))
        print(runs[-1].printed)
        return runs[-1].jobs

    def git(*words):
        who = ("-c", "user.name=You", "-c", "user.email=you@example.org")
        subprocess.run(["git", *who, *words], cwd=repository, env={"PATH": os.environ["PATH"]}, check=True)

    def comment():
        if host == "github":
            return (runners.programs / "comment").read_text()
        assert (gitlab.seen[-1][0], gitlab.last_headers["PRIVATE-TOKEN"]) == (NOTES, "a-token")
        return parse_qs(gitlab.seen[-1][1].decode())["body"][0]

    def servers():
        return [(each["id"], each["flavor"]["original_name"]) for each in prod.sandbox.inventory()["servers"]]

    merged = {"check": True, **({"plan": True} if host == "github" else {}), "apply": True}
    assert jobs("main") == merged
    [(id, flavor)] = servers()
    assert flavor == "m1.small"

    assert jobs("larger", is_fork=True) == {"check": True}
    assert jobs("larger") == {"check": True, "plan": True}
    shown = re.search(r"\| Stack \| Plan \|\n(\|.*\n)+", GUIDE)[0]
    assert shown in comment()
    assert servers() == [(id, "m1.small")]

    git("switch", "main")
    git("merge", "larger")
    assert jobs("main") == merged
    assert servers() == [(id, "m1.medium")]

    (repository / "app.yaml").write_text((repository / "app.yaml").read_text().replace("web", "other"))
    git("commit", "--all", "--message", "Lose the server's data")
    assert jobs("main") == merged | {"apply": False}
    assert servers() == [(id, "m1.medium")]

    public = [comment(), *(each.printed for each in runs)]
    public += [path.read_text() for each in runs for path in each.artifacts.values()]
    secrets = [settings[name] for name in ("ADMIN_PASSWORD", "CALOR_STATE_KEY", "OS_APPLICATION_CREDENTIAL_SECRET")]
    assert [each for each in secrets if each in "".join(public)] == []
