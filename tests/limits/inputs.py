"""Requests that are each past one limit at its default."""

import json

from tests.world import attr, hot, resource

MIB = 1024 * 1024
NOTHING = resource("OS::Heat::None")
RUNAWAY = "(a+)+$", "a" * 60 + "!"


def value(given):
    return resource("OS::Heat::Value", value=given)


def holding(given, **sections):
    return {"template": hot({"it": value(given)}, **sections)}


def group(count, member):
    return resource("OS::Heat::ResourceGroup", count=count, resource_def=member)


def yaql(expression, data=None):
    return {"yaql": {"expression": expression, "data": data}}


def looping(times, salt=0):
    return yaql(f"range({times}).select(range({times}).select($ + {salt}).sum()).sum()")


def chained(first, step, length=60):
    later = {f"r{n}": value(step(attr(f"r{n - 1}", "value"))) for n in range(1, length)}
    return {"template": hot({"r0": value(first), **later})}


def patterned(pattern, **declared):
    return hot(parameters={"word": {"type": "string", "constraints": [{"allowed_pattern": pattern}], **declared}})


def aliased():
    lines = [f"  a{n}: &a{n} [{', '.join([f'*a{n - 1}'] * 10)}]" for n in range(1, 12)]
    return "\n".join(["heat_template_version: 2021-04-16", "resources:", "  a0: &a0 x", *lines])


def with_file(resources):
    return {"template": hot(resources), "files": {"big": "x" * (4 * MIB)}}


BIG = {"get_file": "big"}
SIZED = hot({"it": group({"get_param": "size"}, NOTHING)}, parameters={"size": {"type": "number"}})
SELF = hot({"again": resource("self.yaml")})

# what it is: (the limit, a function that gives the request's fields)
OVER = {
    "a large request": ("max_request_bytes", lambda: {"template": hot(), "files": {"big": "x" * (17 * MIB)}}),
    "a large template": ("template_bytes", lambda: {"template": json.dumps(hot(description="x" * (9 * MIB)))}),
    "aliases of aliases": ("template_values", lambda: {"template": aliased()}),
    "deep lists": ("value_depth", lambda: {"template": "resources: " + "[" * 100_000}),
    "lists deepened by a chain": ("value_depth", lambda: chained(1, lambda last: [last], 500)),
    "a template that uses itself": (
        "nesting_depth",
        lambda: {"template": SELF, "files": {"self.yaml": json.dumps(SELF)}},
    ),
    "a large group": ("group_size", lambda: {"template": hot({"it": group(10**9, NOTHING)})}),
    "a group of groups": ("resources", lambda: {"template": hot({"it": group(10_000, group(10_000, NOTHING))})}),
    "a group of groups that differ": (
        "resources",
        lambda: {"template": hot({"it": group(10_000, group("%index%", NOTHING))})},
    ),
    "a group of templates that differ": (
        "resources",
        lambda: {
            "template": hot({"it": group(10_000, resource("sized.yaml", size="%index%"))}),
            "files": {"sized.yaml": json.dumps(SIZED)},
        },
    ),
    "many resources": (
        "resources",
        lambda: {"template": hot({f"r{n}": {"type": "OS::Heat::None"} for n in range(50_001)})},
    ),
    "a large repeat": (
        "repeat_items",
        lambda: holding({"repeat": {"for_each": {key: list(range(1000)) for key in "ABC"}, "template": "A"}}),
    ),
    "a large str_replace": (
        "text_bytes",
        lambda: holding({"str_replace": {"template": "a" * 100_000, "params": {"a": "b" * 100_000}}}),
    ),
    "text doubled by a chain": ("text_bytes", lambda: chained("ab", lambda last: {"list_join": ["", [last, last]]})),
    "a list shared by a chain": ("value_items", lambda: chained([1], lambda last: [last, last])),
    "many large texts": (
        "built_bytes",
        lambda: with_file({"it": value([{"list_join": ["", [BIG, BIG]]}] * 2000)}),
    ),
    "a file shared by a group": ("stack_bytes", lambda: with_file({"it": group(10_000, value(BIG))})),
    "a file shared by resources": ("stack_bytes", lambda: with_file({f"r{n}": value(BIG) for n in range(2000)})),
    "an endless yaql list": ("yaql_items", lambda: holding(yaql("range(1000000000).toList()"))),
    "a huge yaql text": ("yaql_bytes", lambda: holding(yaql("'x' * 1000000000"))),
    "slow yaql": ("expression_s", lambda: holding([looping(9000, salt) for salt in range(100)])),
    "thousands of legal expressions": ("all_expressions_s", lambda: holding([looping(20, n) for n in range(5000)])),
    "slow yaql in an output": ("expression_s", lambda: {"template": hot(outputs={"it": {"value": looping(9000)}})}),
    "a yaql regex": ("expression_s", lambda: holding(yaql("$.data[1].matches($.data[0])", RUNAWAY))),
    "a yaql power": ("expression_s", lambda: holding(yaql("pow(9, pow(9, 9)) > 0"))),
    "yaql's memory": ("expression_memory_bytes", lambda: holding(yaql("shiftBitsLeft(1, 9000000000) > 0"))),
    "a pattern": ("expression_s", lambda: {"template": patterned(RUNAWAY[0]), "parameters": {"word": RUNAWAY[1]}}),
    "a pattern on a default": ("expression_s", lambda: {"template": patterned(RUNAWAY[0], default=RUNAWAY[1])}),
    "a pattern that is slow to compile": (
        "expression_s",
        lambda: {"template": patterned("(?i)" + "[\x01-\uffff]" * 20_000), "parameters": {"word": "a"}},
    ),
}
