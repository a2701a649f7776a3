"""Runs the jobs of a GitHub or GitLab workflow file, as far as the team's example uses those formats.

Each job has a new clone, and each step a new, empty home folder. `pip` and `gh` only note how they were called.
"""

import os
import re
import shutil
import subprocess
import sysconfig
import tempfile
from dataclasses import dataclass, field
from pathlib import Path

import yaml

from tests.cli.shell import PATIENCE_S

_STAND_INS = {
    "pip": 'test "$1 $2" = "install -r" && test -s "$3"',
    "gh": 'test -n "$GH_TOKEN" && test "$1 $2 $3 $4" = "pr comment 7 --body-file" && cp "$5" "$(dirname "$0")/comment"',
}


@dataclass
class Run:
    """One run of a workflow: whether each job that began succeeded, and all that was printed."""

    jobs: dict = field(default_factory=dict)
    printed: str = ""
    artifacts: dict = field(default_factory=dict)


class Runners:
    def __init__(self, folder, repository):
        self.folder, self.repository, self.programs = folder, repository, folder / "programs"
        self.programs.mkdir(parents=True)
        (self.programs / "calor").symlink_to(Path(sysconfig.get_path("scripts"), "calor"))
        for name, script in _STAND_INS.items():
            (self.programs / name).write_text(f"#!/bin/sh\n{script}\n")
            (self.programs / name).chmod(0o755)

    def _new_folder(self):
        return Path(tempfile.mkdtemp(dir=self.folder))

    def _clone(self, branch, folder):
        subprocess.run(["git", "clone", "--quiet", "--branch", branch, self.repository, folder], check=True)

    def _workflow(self, branch, path):
        return yaml.safe_load(subprocess.check_output(["git", "show", f"{branch}:{path}"], cwd=self.repository))

    def _shell(self, line, folder, variables, run):
        own = {"HOME": str(self._new_folder()), "PATH": f"{self.programs}{os.pathsep}{os.defpath}", "LANG": "C.UTF-8"}
        streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
        done = subprocess.run(["bash", "-ec", line], cwd=folder, env=own | variables, timeout=PATIENCE_S, **streams)
        run.printed += f"$ {line}\n{done.stdout}"
        return done.returncode == 0

    def github(self, branch, settings, is_fork=False):
        workflow, run = self._workflow(branch, ".github/workflows/calor.yml"), Run()
        is_push = branch in workflow[True]["push"]["branches"]  # YAML reads the key `on` as true.
        context = {
            "github.event_name": "push" if is_push else "pull_request",
            "github.repository": "team/shop",
            "github.event.pull_request.head.repo.full_name": "stranger/shop" if is_fork else "team/shop",
            "github.event.pull_request.number": "7",
            "github.actor": "someone",
            "github.token": "a token",
        }
        for name, value in () if is_fork else settings.items():
            context[f"{'vars' if name.endswith(('_URL', '_ID')) else 'secrets'}.{name}"] = value

        def value_of(expression):
            python = re.sub(
                r"\b(?:github|vars|secrets)\.[\w.]+", lambda name: repr(context.get(name[0], "")), expression
            )
            for theirs, ours in {"!cancelled()": "True", "&&": "and", "||": "or", "${{": "", "}}": ""}.items():
                python = python.replace(theirs, ours)
            return eval(python.strip(), {"__builtins__": {}})

        def variables(*parts):
            given = {name: text for part in parts for name, text in part.get("env", {}).items()}
            return {name: value_of(text) if text.startswith("${{") else text for name, text in given.items()}

        for name, job in workflow["jobs"].items():
            if ("needs" in job and not run.jobs.get(job["needs"])) or not value_of(job.get("if", "True")):
                continue
            folder, run.jobs[name] = self._new_folder(), True
            summary = {"GITHUB_STEP_SUMMARY": str(self._new_folder() / "summary")}
            for step in job["steps"]:
                condition = step.get("if", "True")
                if not ((run.jobs[name] or "cancelled()" in condition) and value_of(condition)):
                    continue
                if "run" in step:
                    run.jobs[name] &= self._shell(step["run"], folder, variables(workflow, job, step) | summary, run)
                else:
                    self._use(step["uses"].partition("@")[0], step.get("with", {}), branch, folder, run)
        return run

    def _use(self, action, given, branch, folder, run):
        if action == "actions/checkout":
            self._clone(branch, folder)
        elif action == "actions/upload-artifact":
            run.artifacts[given["name"]] = folder / given["path"]
        elif action == "actions/download-artifact":
            shutil.copy(run.artifacts[given["name"]], folder)
        else:
            assert action == "actions/setup-python"

    def gitlab(self, branch, settings, is_fork=False):
        workflow, run = self._workflow(branch, ".gitlab-ci.yml"), Run()
        request = {"SOURCE_PROJECT_ID": "2" if is_fork else "1", "PROJECT_ID": "1", "IID": "7"}
        variables = {"CI_DEFAULT_BRANCH": "main", "CI_PROJECT_ID": request["SOURCE_PROJECT_ID"]}
        if branch == "main":
            variables |= {"CI_PIPELINE_SOURCE": "push", "CI_COMMIT_BRANCH": branch}
        else:
            variables["CI_PIPELINE_SOURCE"] = "merge_request_event"
            variables |= {f"CI_MERGE_REQUEST_{name}": value for name, value in request.items()}
        variables |= workflow["variables"] | ({} if is_fork else settings)

        def is_included(part):
            conditions = (each["if"].replace("&&", "and") for each in part.get("rules", [{"if": "True"}]))
            python = (re.sub(r"\$(\w+)", lambda name: repr(variables.get(name[1])), each) for each in conditions)
            return any(eval(each, {"__builtins__": {}}) for each in python)

        assert is_included(workflow["workflow"])
        jobs = {name: job for name, job in workflow.items() if "script" in job and is_included(job)}
        for name, job in sorted(jobs.items(), key=lambda pair: workflow["stages"].index(pair[1]["stage"])):
            if not all(run.jobs.values()):
                break
            self._clone(branch, folder := self._new_folder())
            lines = [*workflow["default"]["before_script"], *job["script"]]
            run.jobs[name] = all(self._shell(line, folder, variables, run) for line in lines)
            assert all(self._shell(line, folder, variables, run) for line in job.get("after_script", ())), run.printed
            run.artifacts |= {path: folder / path for path in job.get("artifacts", {}).get("paths", ())}
        return run
