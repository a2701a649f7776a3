"""A story: the requests that one stack gets in its life, as JSON. The seed decides all of it.

A step's `do` is `apply` (create the stack, or update it if it exists), `patch`, `action`, `mark`, `signal`, `snapshot`,
`restore` or `delete`. The stack is deleted at the end in any case.
"""

import copy
from random import Random

from calor.resources.catalog import installed
from tests.differential import resources as types
from tests.differential.expressions import KINDS, ODD, spoil
from tests.differential.templates import PLAIN, Draft

BREAKER = "breaker"


def generate(seed):
    return _Author(seed).write()


class _Author:
    def __init__(self, seed):
        self.chance, self.files, self.steps = Random(seed), {}, []
        self.draft = Draft(self.chance, self.files)
        self.scope = self.draft.scope()
        self.aliases = {}
        self.parameters, self.environment = self._values(0.4), self._environment()
        self.settings = {"disable_rollback": False} if self.scope.maybe(0.2) else {}
        if self.scope.maybe(0.15):
            self.settings |= {"tags": "red,blue", "timeout_mins": 30}

    def write(self):
        if self.scope.maybe(0.12):
            self.scope.pick(self.fail, self.make_mistake)()
        self._apply(self._request())
        episodes = {
            self.update: 10,
            self.patch: 5,
            self.fail: 3,
            self.make_mistake: 3,
            self.act: 3,
            self.mark: 1.5,
            self.signal: 8 if self._of_type(types.POLICY, types.HANDLE) else 0.3,
            self.pause: 1,
            self.cancel: 0.4,
            self.restore: 0.4,
        }
        for episode in self.chance.choices(list(episodes), list(episodes.values()), k=self.scope.pick(1, 2, 2)):
            episode()
        return [*self.steps, {"do": "delete"}]

    def _of_type(self, *wanted):
        return [part.name for part in self.draft.parts if part.type in wanted]

    def _values(self, odds, draft=None):
        declared = (draft or self.draft).template["parameters"]
        return {name: self.draft.parameter_value(each) for name, each in declared.items() if self.scope.maybe(odds)}

    def _environment(self):
        sections = {"parameters": self._values(0.15), "parameter_defaults": self._values(0.15)}
        for child in self.draft.children:
            sections["parameter_defaults"] |= self._values(0.3, child)
        for part in self.draft.parts:
            if (part.child or part.type in PLAIN) and self.scope.maybe(0.1):
                self.aliases[part.name] = f"Site::{part.name.title()}"
        return {name: section for name, section in sections.items() if section}

    def _request(self):
        template, environment = copy.deepcopy([self.draft.template, self.environment])
        for name, declared in template["parameters"].items():
            if "default" not in declared and name not in self.parameters:
                self.parameters[name] = self.draft.parameter_value(declared)
        for name, definition in template["resources"].items():
            if alias := self.aliases.get(name):
                environment.setdefault("resource_registry", {})[alias] = definition["type"]
                definition["type"] = alias
        body = {"template": template, "parameters": self.parameters, "files": self.files, "environment": environment}
        body = copy.deepcopy(body | self.settings)
        if environment and self.scope.maybe(0.3):
            self._add_environment_files(body)
        return {key: value for key, value in body.items() if value != {}}

    def _add_environment_files(self, body):
        body["files"] |= {"base.env": body.pop("environment"), "site.env": {"parameters": self._values(0.4)}}
        body["environment_files"] = ["base.env", "site.env"]
        # Where both give a value, the services differ on purpose, and the rest of the story could not be compared.
        for name in body["environment_files"]:
            for given in body["parameters"]:
                body["files"][name].get("parameters", {}).pop(given, None)
        declared = body["template"]["parameters"]
        merged = [name for name, each in declared.items() if each["type"] in ("json", "comma_delimited_list")]
        if merged and self.scope.maybe(0.6):
            strategies = {name: self.scope.pick("merge", "deep_merge") for name in merged}
            for name in body["environment_files"]:
                body["files"][name]["parameter_merge_strategies"] = strategies

    def _apply(self, body, do="apply", meanwhile=()):
        # A wait condition gets its signal when it starts to wait.
        data = {"status": "SUCCESS", "data": self.scope.literal("string"), "id": "1"}
        waits = [part for part in self.draft.parts if part.type == types.WAIT]
        cues = [{"when": part.name, "signal": part.uses[types.HANDLE], "data": data} for part in waits]
        cues += meanwhile
        self.steps.append({"do": do, "body": body} | ({"meanwhile": cues} if cues else {}))

    def _edit(self):
        for _ in range(self.scope.pick(1, 2, 3)):
            self.draft.edit()

    def update(self):
        self._edit()
        if self.scope.maybe(0.4):
            self.parameters = self._values(0.5)
        if self.scope.maybe(0.2):
            self.environment = self._environment()
        self._apply(self._request())

    def patch(self):
        body = {}
        for way in self.scope.some(["parameters", "parameters", "template", "environment", "clear", "tags"], 1, 2):
            if way == "parameters":
                body["parameters"] = self._values(0.7)
            elif way == "environment":
                body["environment"] = {self.scope.pick("parameters", "parameter_defaults"): self._values(0.7)}
            elif way == "clear":
                body["clear_parameters"] = self.scope.some(self.draft.template["parameters"], 1, 2)
            elif way == "tags":
                body["tags"] = "green"
            else:
                self._edit()
                whole = self._request()
                body |= {key: whole[key] for key in ("template", "files") if key in whole}
        self._apply(body, "patch")

    def _with_breaker(self, **properties):
        """A request in which a new resource comes after some of the others, and before the rest."""
        body = self._request()
        definitions = body["template"]["resources"]
        names = list(definitions)
        cut = self.scope.pick(len(names), self.chance.randint(0, len(names)))
        for name in names[cut:]:
            definitions[name]["depends_on"] = [BREAKER]
        definitions[BREAKER] = {"type": types.TEST, "properties": properties, "depends_on": names[:cut]}
        return body

    def fail(self):
        is_first = not self.steps
        if not is_first:
            self._edit()
        tests = self._of_type(types.TEST)
        if tests and self.scope.maybe(0.4):
            body = self._request()
            body["template"]["resources"][self.scope.pick(*tests)]["properties"] |= {"fail": True, "value": "broken"}
        else:
            body = self._with_breaker(fail=True)
        self._apply(body)
        if not is_first:
            self.scope.pick(self.update, lambda: self._apply(self._request()), self.act, lambda: None)()

    def cancel(self):
        self._edit()
        body = self._with_breaker(action_wait_secs={"create": 20})
        self._apply(body, meanwhile=[{"when": BREAKER, "action": "cancel_update"}])

    def pause(self):
        self._edit()
        if not (names := self._of_type(*PLAIN)):
            return self._apply(self._request())
        body, name = self._request(), self.scope.pick(*names)
        hook = self.scope.pick("pre-update", "post-update", "pre-create")
        environment = body["files"]["base.env"] if "environment_files" in body else body.setdefault("environment", {})
        if self.scope.maybe(0.3):
            rule, cues = {"restricted_actions": self.scope.pick("update", "replace")}, []
        else:
            rule, cues = {"hooks": hook}, [{"when": name, "paused": True, "signal": name, "data": {"unset_hook": hook}}]
        environment.setdefault("resource_registry", {})["resources"] = {name: rule}
        self._apply(body, meanwhile=cues)
        # A later partial update would inherit the hook, with nobody to clear it.
        return self._apply(self._request())

    def act(self):
        actions = self.scope.pick(
            ["check"], ["check"], ["suspend", "resume"], ["suspend"], ["resume"], ["cancel_update"]
        )
        self.steps += [{"do": "action", "name": name} for name in actions]

    def mark(self):
        name = self.scope.pick(*self.draft.template["resources"], *["absent"][len(self.draft.parts) :])
        for is_unhealthy in self.scope.pick([True], [True], [True, False], [False]):
            self.steps.append({"do": "mark", "resource": name, "unhealthy": is_unhealthy})
        self._apply({}, "patch")

    def signal(self):
        name = self.scope.pick(*(self._of_type(types.POLICY, types.HANDLE) or [*self._of_type(*PLAIN), "absent"]))
        data = {"status": "SUCCESS", "data": "late", "id": "2"} if name in self._of_type(types.HANDLE) else None
        self.steps.append({"do": "signal", "resource": name, "data": data})

    def restore(self):
        # The lab has no backups of volumes, and a server's image takes long.
        if not self._of_type(types.VOLUME, types.SERVER):
            self.steps.append({"do": "snapshot"})
            self.update()
            self.steps.append({"do": "restore"})

    def make_mistake(self):
        """Send a request with one thing that is probably wrong. The next request does not have it."""
        scope, body = self.draft.scope(), self._request()
        template = body["template"]
        definitions, odd = template["resources"], scope.pick(*ODD)
        definitions["extra"] = {"type": types.TEST, "properties": {}}
        name = scope.pick(*definitions)
        definition = definitions[name]
        call = scope.call(scope.pick("string", "string", "list", "map"), 1)
        spoilt = {key: spoil(scope, value) for key, value in call.items()} if isinstance(call, dict) else odd
        schema = installed()[types.RANDOM].properties

        def put(place, key, value):
            return lambda: place.update({key: value})

        nowhere = scope.pick(
            {"get_resource": "absent"},
            {"get_param": "absent"},
            {"get_attr": ["absent", "value"]},
            {"get_attr": ["extra", "absent"]},
            {"get_attr": ["extra", "output", "absent"]},
        )
        parameter = scope.pick(*template["parameters"])
        scope.pick(
            *[put(template["outputs"], "odd", {"value": spoilt})] * 3,
            *[put(definitions, "odd", {"type": types.VALUE, "properties": {"value": spoilt}})] * 2,
            put(template["outputs"], "odd", {"value": nowhere}),
            put(definitions, "odd", {"type": types.VALUE, "properties": {"value": nowhere}}),
            put(definitions, "odd", {"type": types.RANDOM, "properties": {scope.pick(*schema): odd}}),
            put(definitions["extra"]["properties"], "value", scope.draw(scope.pick(*KINDS))),
            put(definition["properties"], "absent", "ash"),
            put(definition, scope.pick("depends_on", "metadata", "deletion_policy", "condition", "type"), odd),
            put(definition, "depends_on", name),
            put(body.setdefault("parameters", {}), scope.pick(parameter, parameter, "absent"), odd),
            put(template["parameters"][parameter], scope.pick("default", "type", "immutable", "constraints"), odd),
        )()
        self._apply(body)
