"""A project whose quotas a test may set: one of the sandbox's, or a throw-away one on a real cloud."""

import contextlib
import uuid

from tests.contract.client import RealCloud, User

_NEUTRON = ("network", "subnet", "port", "router", "floatingip", "security_group", "security_group_rule")
_NOVA = ("instances", "cores", "ram", "key_pairs", "server_groups")


def limit_sandbox(sandbox, **limits):
    """Limits go by their services' names."""
    for name, limit in limits.items():
        sandbox.set_quota("demo", f"{name}s" if name in _NEUTRON else name.replace("key_", "key"), limit)


class ThrowAway(RealCloud):
    """A cloud whose every account is an ordinary member of a new project."""

    def __init__(self, name):
        super().__init__(name)
        self._admin, label = User(RealCloud(name), "admin"), f"t{uuid.uuid4().hex[:12]}"
        self._auth = {**self._admin.credentials, "username": label, "project_name": label, "password": uuid.uuid4().hex}

    def credentials(self, name):
        return self._auth

    @contextlib.contextmanager
    def opened(self):
        admin, auth = self._admin, self._auth
        with contextlib.ExitStack() as undo:
            self.project_id = admin.keystone.post("/projects", {"project": {"name": auth["project_name"]}})["project"][
                "id"
            ]
            undo.callback(admin.keystone.delete, f"/projects/{self.project_id}")
            user = admin.keystone.post("/users", {"user": {"name": auth["username"], "password": auth["password"]}})
            undo.callback(admin.keystone.delete, f"/users/{user['user']['id']}")
            [role] = admin.keystone.get("/roles?name=member")["roles"]
            admin.keystone.put(f"/projects/{self.project_id}/users/{user['user']['id']}/roles/{role['id']}")
            undo.callback(self._clear)
            yield self

    def _clear(self):
        admin, id = self._admin, self.project_id
        admin.neutron.delete(f"/quotas/{id}")
        admin.nova.delete(f"/os-quota-sets/{id}")
        admin.cinder.delete(f"/os-quota-sets/{id}")
        for group in admin.neutron.get(f"/security-groups?project_id={id}")["security_groups"]:
            admin.neutron.delete(f"/security-groups/{group['id']}")

    def limit(self, **limits):
        admin, id = self._admin, self.project_id
        for name, limit in limits.items():
            if name in _NEUTRON:
                reply = admin.neutron.put(f"/quotas/{id}", {"quota": {name: limit, "force": True}})
            else:
                reply = (admin.nova if name in _NOVA else admin.cinder).put(
                    f"/os-quota-sets/{id}", {"quota_set": {name: limit}}
                )
            assert reply.status == 200, reply
