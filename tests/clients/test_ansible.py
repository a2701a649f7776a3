"""Ansible's `openstack.cloud.stack`, on this machine only."""

import os
import subprocess
import sys
from pathlib import Path

PLAYBOOK = """
- hosts: all
  gather_facts: false
  vars:
    site: &site {cloud: calor, name: played, template: site.yaml, environment: [env.yaml]}
  tasks:
    - {openstack.cloud.stack: *site, register: created}
    - {openstack.cloud.stack: {<<: *site, parameters: {word: again}}, register: updated}
    - {openstack.cloud.stack_info: {cloud: calor, name: played}, register: listed}
    - {openstack.cloud.stack: {cloud: calor, name: played, state: absent}, register: deleted}
    - {openstack.cloud.stack: {cloud: calor, name: played, state: absent}, register: absent}
    - ansible.builtin.assert:
        that:
          - created.stack.status == "CREATE_COMPLETE"
          - updated.stack.status == "UPDATE_COMPLETE" and updated.stack.parameters.word == "again"
          - listed.stacks | map(attribute="id") | list == [created.stack.id]
          - deleted.changed and not absent.changed
"""


def test_a_playbook_creates_updates_and_deletes_a_stack(tmp_path):
    Path("play.yaml").write_text(PLAYBOOK)
    command = [Path(sys.executable).with_name("ansible-playbook"), "-i", "localhost,", "-c", "local", "play.yaml"]
    settings = {"ANSIBLE_PYTHON_INTERPRETER": sys.executable, "ANSIBLE_HOME": str(tmp_path), "LC_ALL": "C.UTF-8"}
    # The collection reads `openstack.version` without importing it, which today's openstacksdk no longer does for it.
    Path("sitecustomize.py").write_text("import openstack.version\n")
    settings["PYTHONPATH"] = str(tmp_path)
    done = subprocess.run(command, env=os.environ | settings, stdin=subprocess.DEVNULL, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    assert "ok=6" in done.stdout
