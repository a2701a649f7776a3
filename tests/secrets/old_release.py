"""Stacks with hidden values, as release 0.3.0 stored them. The folder `stored` never changes.

`names` was created from NAMES. `dropped` and `switched-off` were created from the first of their two requests, and
then updated with the second.
"""

import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

from calor.sandbox import Sandbox
from tests.world import attr, hot, ref, resource

STORED = Path(__file__).with_name("stored")
HIDDEN, PLAIN = {"type": "string", "hidden": True}, {"type": "string"}


def param(name):
    return {"get_param": name}


_QUIET = {"config": ref("config"), "signal_transport": "NO_SIGNAL"}
_INLINE = json.dumps(hot({"WORD": resource("OS::Heat::RandomString")}))
NAMES = {
    "template": hot(
        {
            "config": resource("OS::Heat::SoftwareConfig", config="true"),
            "one": resource("OS::Heat::SoftwareDeployment", server=param("server"), **_QUIET),
            "group": resource("OS::Heat::SoftwareDeploymentGroup", servers=param("servers"), **_QUIET),
            "inline": resource(
                "OS::Heat::Stack", template={"str_replace": {"template": _INLINE, "params": {"WORD": param("word")}}}
            ),
        },
        parameters={"server": HIDDEN, "word": HIDDEN, "servers": {"type": "json", "hidden": True}},
    ),
    "parameters": {"server": "sesame-server", "word": "sesame-word", "servers": {"sesame-key": "sesame-member"}},
}


def login_stack(declaration):
    login = {"list_join": [":", [param("user"), param("password")]]}
    resources = {
        "login": resource("OS::Heat::Value", value=login) | {"metadata": {"login": login}},
        "config": resource("OS::Heat::SoftwareConfig", config=login),
        "group": resource("OS::Heat::ResourceGroup", resource_def=resource("OS::Heat::Value", value=login)),
    }
    outputs = {"login": {"value": attr("login", "value")}, "user": {"value": param("user")}}
    return hot(resources, parameters={"user": PLAIN, "password": declaration}, outputs=outputs)


LOGIN_ENVIRONMENT = "parameters:\n  user: visible\n  password: sesame-dropped\n"
DROPPED = [
    {"template": login_stack(each), "environments": [LOGIN_ENVIRONMENT], "files": {"env0.yaml": LOGIN_ENVIRONMENT}}
    for each in (HIDDEN, PLAIN)
]

DATABASE = hot({"it": resource("OS::Heat::Value", value=param("db_password"))}, parameters={"db_password": HIDDEN})


def database_environment(target):
    defaults = {"db_password": "sesame-switched", "db_user": "visible"}
    return {"parameter_defaults": defaults, "resource_registry": {"My::Database": target}}


SWITCHED_OFF = [
    {"template": hot({"db": resource("My::Database")}), "environments": [database_environment(target)], "files": files}
    for target, files in (("db.yaml", {"db.yaml": DATABASE}), ("OS::Heat::None", {}))
]


def thaw(folder, label="test"):
    """Make `folder` a state folder that holds these stacks. A server's stacks have an empty label."""
    folder.mkdir(parents=True, exist_ok=True)
    shutil.copy(STORED / "test-only.key", folder / "state.key")
    with closing(sqlite3.connect(folder / "state.db")) as database:
        database.executescript((STORED / "state.sql").read_text())
        with database:
            database.execute("UPDATE stacks SET cloud = ? WHERE parent_id IS NULL", [label])
    Sandbox(folder / "sandbox.db").close()  # The stacks were made on a sandbox, and have no object in it.
    return folder
