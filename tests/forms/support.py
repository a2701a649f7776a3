"""The routes behind the console's forms, through the real app on the virtual clock."""

from calor.service import views

HEAD = "heat_template_version: 2021-04-16\n"


def doc(name, text):
    return {"name": name, "text": text}


def echoing(**declarations):
    """The text of a template that gives each parameter back as an output. Declarations are in YAML's flow style."""
    parameters = "".join(f"  {name}: {{{each}}}\n" for name, each in declarations.items())
    outputs = "".join(f"  {name}: {{value: {{get_param: {name}}}}}\n" for name in declarations)
    return f"{HEAD}parameters:\n{parameters}outputs:\n{outputs}"


def errors(found):
    return [each for each in found["diagnostics"] if each["severity"] == "error"]


def places(found):
    return [(each["code"], each["file"], each["line"]) for each in errors(found)]


class Page:
    """It works on the stack `s`. The keywords of `form`, `plan` and `apply` are those of an edit."""

    def __init__(self, server):
        self.server, self.world = server, server.world

    def send(self, method, path, body=None, account=None, **query):
        url = f"/calor/v1/{self.server.project_id}{path}"
        return self.world.run(self.server.http(method, url, body, account, **query))

    def call(self, *arguments, **options):
        status, reply = self.send(*arguments, **options)
        assert status == 200, reply
        return reply

    def sources(self, account=None):
        return self.call("GET", "/stacks/s/sources", account=account)

    def texts(self, account=None):
        found = self.sources(account)
        return {each["name"]: each["text"] for each in (found["template"], *found["environments"], *found["files"])}

    def diff(self, revision, account=None):
        return self.call("GET", "/stacks/s/diff", account=account, revision=revision)["files"]

    def history(self):
        return self.call("GET", "/stacks/s/history")["revisions"]

    def request(self, template=None, environments=None, **edit):
        edit["template"] = doc("t.yaml", template) if isinstance(template, str) else template
        edit["environments"] = [doc(*each) for each in (environments or {}).items()]
        return {"existing": self.server.root() is not None, "edit": edit}

    def form(self, template=None, environments=None, **edit):
        return self.call("POST", "/forms", {"name": "s", "request": self.request(template, environments, **edit)})

    def fields(self, template=None, environments=None, **edit):
        return {each["name"]: each for each in self.form(template, environments, **edit)["parameters"]}

    def plan(self, template=None, environments=None, **edit):
        return self.plan_of(self.request(template, environments, **edit))

    def plan_of(self, request):
        return self.call("POST", "/plans", {"name": "s", "request": request})["plan"]

    def plan_unchanged(self):
        found = self.sources()
        files = {each["name"]: each["text"] for each in found["files"]}
        edit = {"template": found["template"], "environments": found["environments"], "files": files}
        settings = {key: found[key] for key in ("tags", "timeout_mins", "rollback")}
        return self.plan_of({"existing": True, "edit": edit, **settings})

    def apply(self, template=None, environments=None, **edit):
        return self.change(self.request(template, environments, **edit))

    def change(self, request):
        """Gives the outputs."""
        wish = {"name": "s", "request": request}
        planned = self.call("POST", "/plans", wish)
        assert errors(planned["plan"]) == []
        self.call("POST", "/changes", wish | {"approval": planned["approval"]})
        return self.outputs()

    def up(self, template=None, *layers, **request):
        """As the command line asks. A layer is (name, content) or (name, content, kind)."""
        listed = [dict(zip(("name", "content", "kind"), each, strict=False)) for each in layers]
        given = template and {"name": "t.yaml", "content": template}
        return self.change({"template": given, "layers": listed, "existing": template is None, **request})

    def heat(self, method, **body):
        if method == "POST":
            url = f"/v1/{self.server.project_id}/stacks"
            status, reply = self.world.run(self.server.http(method, url, {"stack_name": "s", **body}))
        else:
            status, reply = self.server.heat(method, "s", body=body)
        assert status < 300, reply
        return self.outputs()

    def outputs(self):
        outcome = self.server.outcome()
        assert outcome.is_done, outcome
        return {name: each["value"] for name, each in views.outputs(self.server.root()).items()}

    def bundle(self):
        return self.server.store.get(self.server.store.revisions, self.server.root().revision_id).bundle
