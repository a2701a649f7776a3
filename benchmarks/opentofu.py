"""Times whole commands of calor and of OpenTofu, on equal stacks and with their default settings."""

import os
import statistics
import subprocess
import tempfile
import time
import uuid
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import openstack

from benchmarks import installs
from benchmarks.options import Options
from benchmarks.report import Report
from benchmarks.templates import CIDR, FLAVOR, IMAGE
from tests.consumers.opentofu import PROVIDER, offline

BASELINE = "6a26976"  # the commit whose small commands must take twice as long
CALOR, TOFU, OLD = "calor", "OpenTofu", f"calor at {BASELINE}"
CHANGE = ("create", "plan", "delete")
UNTIMED = "`tofu init` and the first making of calor's state are not timed"


class Shape(NamedTuple):
    """One stack, as the lines of a Heat template and of OpenTofu's configuration."""

    heat: list[str]
    tofu: list[str]


def values(count: int, is_chain: bool = False) -> Shape:
    heat, tofu = ["resources:"], []
    for i in range(count):
        read = f"{{get_attr: [r{i - 1}, value]}}", f"terraform_data.r{i - 1}.output"
        ours, theirs = read if is_chain and i else (f"v{i}", f'"v{i}"')
        heat += [f"  r{i}:", "    type: OS::Heat::Value", "    properties:", f"      value: {ours}"]
        tofu += [f'resource "terraform_data" "r{i}" {{', f"  input = {theirs}", "}"]
    heat += ["outputs:", f"  last: {{value: {{get_attr: [r{count - 1}, value]}}}}"]
    return Shape(heat, [*tofu, f'output "last" {{ value = terraform_data.r{count - 1}.output }}'])


def network(ports: int, servers: int, image_id: str) -> Shape:
    """A network with a subnet and ports. Each server has one of the ports."""
    heat = [
        "resources:",
        "  net: {type: OS::Neutron::Net}",
        f"  subnet: {{type: OS::Neutron::Subnet, properties: {{network: {{get_resource: net}}, cidr: {CIDR}}}}}",
    ]
    tofu = [
        f'terraform {{\n  required_providers {{\n    openstack = {{ source = "{PROVIDER}" }}\n  }}\n}}',
        'resource "openstack_networking_network_v2" "net" { name = "benchmark" }',
        'resource "openstack_networking_subnet_v2" "subnet" {',
        f'  network_id = openstack_networking_network_v2.net.id\n  cidr = "{CIDR}"\n}}',
    ]
    for i in range(ports):
        ours = "network: {get_resource: net}, fixed_ips: [{subnet: {get_resource: subnet}}]"
        heat.append(f"  port{i}: {{type: OS::Neutron::Port, properties: {{{ours}}}}}")
        tofu += [
            f'resource "openstack_networking_port_v2" "port{i}" {{\n  name = "benchmark-{i}"',
            "  network_id = openstack_networking_network_v2.net.id",
            "  fixed_ip { subnet_id = openstack_networking_subnet_v2.subnet.id }\n}",
        ]
    for i in range(servers):
        ours = f"image: {image_id}, flavor: {FLAVOR}, networks: [{{port: {{get_resource: port{i}}}}}]"
        heat.append(f"  server{i}: {{type: OS::Nova::Server, properties: {{{ours}}}}}")
        tofu += [
            f'resource "openstack_compute_instance_v2" "server{i}" {{\n  name = "benchmark-{i}"',
            f'  image_id = "{image_id}"\n  flavor_name = "{FLAVOR}"',
            f"  network {{ port = openstack_networking_port_v2.port{i}.id }}\n}}",
        ]
    return Shape(heat, tofu)


@dataclass(frozen=True)
class Tool:
    """A program, in a folder that has its stack and its state."""

    program: Path
    folder: Path
    variables: Mapping[str, str]
    commands: Mapping[str, str]  # the arguments of each step

    def run(self, arguments: str, check: bool = True) -> float:
        """Return the wall time. Of the user's variables for either tool, only those that find clouds.yaml are kept."""
        own, kept = ("OS_", "CALOR_", "TF_", "PYTHON"), "OS_CLIENT_"
        environment = {key: each for key, each in os.environ.items() if key.startswith(kept) or not key.startswith(own)}
        command, began = [self.program, *arguments.split()], time.perf_counter()
        done = subprocess.run(
            command, cwd=self.folder, env={**environment, **self.variables}, input=b"", capture_output=True
        )
        if check and done.returncode:
            raise RuntimeError(f"`{self.program.name} {arguments}` failed:\n{done.stderr.decode()}")
        return time.perf_counter() - began

    def turn(self, steps: Sequence[str]) -> dict[str, float]:
        try:
            return {step: self.run(self.commands[step]) for step in steps}
        except BaseException:
            self.run(self.commands["delete"], check=False)  # Leave nothing in the cloud.
            raise


def _calor(program: Path, shape: Shape, folder: Path, cloud: str | None) -> Tool:
    for name, each in (("stack", shape), ("first", values(1))):
        (folder / f"{name}.yaml").write_text("\n".join(["heat_template_version: 2021-04-16", *each.heat, ""]))
    stack = f"benchmark-{uuid.uuid4().hex[:8]}" + ("" if cloud else " --sandbox")
    commands = {
        "check": "check -t stack.yaml",
        "create": f"up {stack} -t stack.yaml",
        # A plan that finds a change would not be comparable, so both tools fail on one.
        "plan": f"plan {stack} -t stack.yaml --exit-code",
        "outputs": f"outputs {stack}",
        "delete": f"down {stack} --yes",
    }
    variables = {"CALOR_HOME": str(folder / "state")} | ({"OS_CLOUD": cloud} if cloud else {})
    tool = Tool(program, folder, variables, commands)
    tool.run(f"up {stack} -t first.yaml")
    tool.run(commands["delete"])
    return tool


def _tofu(prefix: Path, shape: Shape, folder: Path, cloud: str | None) -> Tool:
    (folder / "main.tf").write_text("\n".join([*shape.tofu, ""]))
    commands = {
        "check": "validate",
        "create": "apply -auto-approve",
        "plan": "plan -detailed-exitcode",
        "outputs": "output",
        "delete": "destroy -auto-approve",
    }
    tool = Tool(prefix / "bin/tofu", folder, offline(prefix, folder) | ({"OS_CLOUD": cloud} if cloud else {}), commands)
    tool.run("init")
    return tool


@contextmanager
def _prepared(programs: Mapping[str, Path], shape: Shape, cloud: str | None) -> Iterator[dict[str, Tool]]:
    with tempfile.TemporaryDirectory(prefix="calor-benchmark-") as root:
        yield {
            name: (_tofu if name == TOFU else _calor)(path, shape, Path(tempfile.mkdtemp(dir=root)), cloud)
            for name, path in programs.items()
        }


def _medians(
    programs: Mapping[str, Path], shape: Shape, steps: Sequence[str], turns: int, cloud: str | None = None
) -> dict[str, dict[str, float]]:
    """Each step's median time for each tool. The tools take turns, so that noise hits them alike."""
    with _prepared(programs, shape, cloud) as tools:
        rounds = [{name: tool.turn(steps) for name, tool in tools.items()} for _ in range(turns)]
    return {step: {name: statistics.median(each[name][step] for each in rounds) for name in tools} for step in steps}


def _add(report: Report, medians: Mapping[str, Mapping[str, float]], at_least: float | None = None) -> None:
    for step, times in medians.items():
        for name, time_s in times.items():
            report.add(f"{step}, {name}", time_s, "s")
        report.add(f"{step}, {TOFU} over {CALOR}", times[TOFU] / times[CALOR], "x", at_least=at_least)
        if OLD in times:
            report.add(f"{step}, {CALOR} over {BASELINE}", times[CALOR] / times[OLD], "x", at_most=0.5)


def _image_id(cloud: str) -> str:
    """The provider looks a name up through Nova's deprecated image API, which not every cloud has."""
    with openstack.connect(cloud=cloud) as connection:
        return connection.image.find_image(IMAGE, ignore_missing=False).id


def run(options: Options, report: Report) -> None:
    prefix = subprocess.run([installs.ROOT / "scripts/install-opentofu"], stdout=subprocess.PIPE, check=True, text=True)
    both, turns = {CALOR: installs.working_tree(), TOFU: Path(prefix.stdout.strip())}, min(options.runs, 3)
    with_old = both | {OLD: installs.commit(BASELINE)}

    report.section("opentofu, one resource", f"terraform_data against OS::Heat::Value; {UNTIMED}")
    _add(report, _medians(with_old, values(1), ("check", "create", "plan", "outputs", "delete"), options.runs))

    report.section("opentofu, chain", f"{(size := options.sized(100))} resources, each of which reads the one before")
    _add(report, _medians(both, values(size, is_chain=True), ("create", "delete"), turns), at_least=1)

    report.section("opentofu, side by side", f"{(size := options.sized(1000)):,} independent resources")
    _add(report, _medians(both, values(size), CHANGE, turns), at_least=2.5)

    if options.cloud:
        ports, servers = options.sized(20), options.sized(3)
        note = f"a network, {ports} ports and {servers} servers on {options.cloud}; OpenTofu's provider is from 2020"
        report.section("opentofu, cloud", note)
        _add(
            report,
            _medians(both, network(ports, servers, _image_id(options.cloud)), CHANGE, turns, options.cloud),
            at_least=2.5,
        )
