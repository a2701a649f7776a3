import http.server
import json
import threading

import pytest

from tests.world import attr, hot, resource


def request(**fields):
    return json.dumps({"stack_name": "bad", "template": hot(), **fields})


@pytest.mark.parametrize(
    ("raw", "words"),
    [
        ("", "needs a JSON body"),
        ('{"stack_name": ', "not valid JSON: Expecting value: line 1 column 16"),
        (b'{"a": "\xff"}', "not UTF-8"),
        ("[]", "The body must be object"),
        ("[" * 100_000, "nested more than"),
        (request(parameters={"a": json.loads("[" * 200 + "]" * 200)}), "nested more than"),
        (request(stack_name=7), '"stack_name" must be string'),
        (request(stack_name="no spaces"), "Invalid stack name"),
        (request(files={"a.yaml": 7}), '"files.a.yaml" must be string'),
        (request(parameters={"a": "\0"}), '"parameters.a" holds a NUL'),
        (request(parameters={"\ud800": 1}), "lone surrogate"),
        (request(template=json.dumps(hot(description="\ud800"))), "surrogate"),
        (request(parameters={"a": float("nan")}), '"parameters.a" is a number'),
        (request(parameters={"a": 10**400}), '"parameters.a" is a number'),
        (request(timeout_mins=10**30), "timeout_mins"),
        (request(timeout_mins="soon"), "timeout_mins"),
        (request(disable_rollback="perhaps"), "disable_rollback"),
        (request(tags="x" * 81), "longer than 80"),
        (request(converge=True), "converge flag only supported in stack update"),
        (request(files_container="box/inner"), '"files_container" is not valid'),
        (request(files_container=["box"]), '"files_container" must be'),
        (request(environment_files=["gone.yaml"]), "gone.yaml"),
        (request(adopt_stack_data={"template": {}, "resources": {"a": 1}}), '"resources.a" must be object'),
        (request(files={"a.yaml": "", "b.yaml": [], "c.yaml": 7}), '"files.b.yaml" must be string or object'),
        (request(environment_files=["a", 7]), '"environment_files.1" must be string'),
        (request(timeout_mins=1.5), '"timeout_mins" must be'),
        (
            request(adopt_stack_data={"template": {}, "resources": {"a": {}, "b": {"resources": {"c": {}, "d": 1}}}}),
            '"resources.b.resources.d" must be object',
        ),
        (request(adopt_stack_data={"files": {}}), 'must contain "template"'),
        (request(template=None), "No template specified"),
        (request(template="a: b: c"), "Error parsing template"),
    ],
    ids=lambda value: repr(value[-30:]),
)
def test_a_bad_body_gets_a_400_that_says_what_is_wrong(api, raw, words):
    status, message = api.refusal("POST", "/stacks", raw=raw)

    assert status == 400
    assert words in message


@pytest.mark.parametrize("query", [{"limit": -1}, {"limit": 10**30}, {"sort_dir": "up"}, {"show_nested": "2"}])
def test_a_bad_query_gets_a_400_that_names_it(api, query):
    status, message = api.refusal("GET", "/stacks", **query)

    assert status == 400
    assert next(iter(query)) in message


def test_a_body_that_does_not_announce_its_size_is_limited_all_the_same(api):
    reply = api.send("POST", "/validate", raw=iter([b" " * 2**20] * 16 + [b"{}"]))

    assert (reply.status_code, reply.json()["error"]["type"]) == (400, "RequestLimitExceeded")


def test_unknown_routes_and_methods_get_faults(api):
    assert api.refusal("GET", "/nothing")[0] == 404
    assert api.send("DELETE", "/stacks").headers["Allow"] == "GET, HEAD, POST"


def test_template_errors_begin_with_heats_words_and_all_are_reported(api):
    resources = {"one": resource("OS::Heat::Value", value={"get_param": "missing"}), "two": resource("OS::Heat::Valeu")}

    error = api.send("POST", "/stacks", raw=request(template=json.dumps(hot(resources), indent=1))).json()["error"]

    typo, parameter = error["message"].splitlines()
    words = "Property error: : resources.one.properties.value: : The Parameter (missing) was not provided."
    assert parameter.startswith(f"{words} (template:")
    assert typo.endswith("did you mean `OS::Heat::Value`?")
    assert (error["diagnostics"][0]["code"], error["diagnostics"][0]["line"]) == ("unknown-type", 13)


def test_no_local_file_is_read(api, tmp_path):
    (path := tmp_path / "local.yaml").write_text(json.dumps(hot()))

    for name in (str(path), path.as_uri()):
        reader = hot({"a": resource("OS::Heat::Value", value={"get_file": name})})
        for fields in ({"template": None, "template_url": name}, {"template": hot({"a": resource(name)})}):
            assert api.refusal("POST", "/stacks", raw=request(**fields))[0] == 400
        assert api.refusal("POST", "/stacks", raw=request(template=reader))[0] == 400


def test_templates_at_urls_are_fetched_once_and_kept(api):
    pages = {
        "/top.yaml": hot({"a": resource("child.yaml")}, outputs={"word": {"value": attr("a", "word")}}),
        "/child.yaml": hot(outputs={"word": {"value": "fetched"}}),
    }

    class Pages(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.end_headers()
            self.wfile.write(json.dumps(pages[self.path]).encode())

    with http.server.HTTPServer(("127.0.0.1", 0), Pages) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        try:
            path = api.create(None, template_url=f"http://127.0.0.1:{server.server_port}/top.yaml")
        finally:
            server.shutdown()

    assert api.outputs(api.update(path, "PATCH")) == {"word": "fetched"}
