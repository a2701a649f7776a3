"""The `why` report: the root cause of a stack's failure or wait, and the template line behind it."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

from calor.engine.installation import Installation
from calor.engine.secrets import long_secrets, stored_secrets, with_lines
from calor.model import FAILED, IN_PROGRESS, Record, State, format_address, timestamp
from calor.resources.software.deployments import SoftwareDeployment
from calor.service.disclosure.software import CREDENTIALS, SoftwareMarks
from calor.service.reports.failed_steps import FailedStep, failed_steps
from calor.service.reports.places import NO_PLACE, Found, Templates, blamed, via
from calor.service.reports.steps import Step
from calor.service.reports.subject import Subject
from calor.store.attempts import openings
from calor.template.bundle import Bundle, Program
from calor.template.redaction import SHORT, redact
from calor.template.values import Json, Secret, Value, reveal, secret_texts
from calor.types.software import deployment_of

_CAUSES_SHOWN = 10
_STDERR_CHARACTERS = 8000


async def report(subject: Subject) -> Json:
    installation = subject.installation

    def work() -> Json:
        state = installation.store.load(subject.root.id)
        root, found = state.root, failed_steps(installation.store, state)
        inquiry = _Inquiry(installation, state, subject.for_members)
        operation = installation.store.get(installation.store.operations, root.operation_id)
        return {
            "stack": root.name,
            "status": root.state,
            "causes": [inquiry.cause(each) for each in found[:_CAUSES_SHOWN]],
            "more": max(len(found) - _CAUSES_SHOWN, 0),
            "service": operation.progress.service if operation else [],
        }

    return await installation.runtime.planning(subject.root.project_id, work)


@dataclass
class _Inquiry:
    installation: Installation
    state: State
    for_members: Callable[[str], Value]
    _templates: dict[str, Templates] = field(default_factory=dict)

    def cause(self, failed: FailedStep) -> Json:
        step, is_waiting = failed.step, failed.step.status == IN_PROGRESS
        failure = step.reason.failure
        message, is_from_cloud = failure["message"], "http_status" in failure
        templates, found = self._definition(failed)
        address, kind, place = step.address, step.type, None
        if templates and "place" in failure and (place := templates.place_of(failure["place"])):
            message = failure["message_without_place"]
            if not address:  # Planning failed, so only the error's place identifies the resource.
                found = templates.find(address := templates.written_at(place))
                kind = found.chain[-1].declared_type if found.chain else kind
        elif found.chain:
            may_name = (
                found.is_whole and not is_waiting and step.action in ("CREATE", "UPDATE") and "exit_code" not in failure
            )
            place = blamed(found.chain[-1], message, is_from_cloud) if may_name else found.chain[-1].at.as_key()
        shown = templates.quoted(place) if templates and place else NO_PLACE
        until = self.installation.runtime.now() if step.ended is None else step.ended
        return {
            "address": format_address(address),
            "type": kind,
            "status": f"{step.action}_{step.status}",
            "kind": step.reason.kind,
            "waiting": is_waiting,
            "since": timestamp(step.began),
            "until": timestamp(step.until),
            "hook": step.hook,
            "elapsed_s": round(max(until - step.began, 0), 1),
            "during": failed.during.opening.action if failed.during else None,
            "message": message,
            "http_status": failure.get("http_status"),
            "request_id": failure.get("request_id"),
            **shown,
            "text": shown["text"] and redact(shown["text"], self._secrets()),
            "exit_code": failure.get("exit_code"),
            "stderr": self._stderr(step),
            "via": list(via(found, address)),
        }

    def _definition(self, failed: FailedStep) -> tuple[Templates | None, Found]:
        """Find a step's resource in the operation's revision. For a deletion, try earlier revisions too."""
        root = self.state.root
        tried: list[tuple[Templates | None, Found]] = []
        if failed.during:
            end = failed.during.opening.sequence + 1
            aimed = openings(self.installation.store, root.id, before=end, has_revision=True, limit=3)
            ids = [*(each.revision_id for each in aimed), root.good_revision_id]
        else:
            ids = [root.revision_id]
        for id in dict.fromkeys(ids if failed.step.action == "DELETE" else ids[:1]):
            if templates := self._read(id):
                tried.append((templates, found := templates.find(failed.step.address)))
                if found.is_whole:
                    break
        return max(tried, key=lambda each: len(each[1].chain), default=(None, Found([], False)))

    def _read(self, revision_id: str | None) -> Templates | None:
        installation = self.installation
        if revision_id not in self._templates and (
            revision := installation.store.get(installation.store.revisions, revision_id)
        ):
            program = Program(Bundle.from_json(revision.bundle), installation.limits)
            self._templates[revision.id] = Templates(program, installation, self.state)
        return self._templates.get(revision_id or "")

    def _deployment(self, step: Step) -> Record | None:
        """Return a failed deployment's record, unless a rollback has removed it or run it again."""
        for record in self.state.records.values():
            is_deployment = isinstance(self.installation.catalog.get(record.implementation), SoftwareDeployment)
            has_failed = record.status == FAILED and record.status_reason.failure == step.reason.failure
            if is_deployment and has_failed and record.is_current and self.state.address(record) == step.address:
                return record
        return None

    def _stderr(self, step: Step) -> Value:
        if (record := self._deployment(step)) is None:
            return None
        deployment = reveal(deployment_of(record.notes.data))
        if deployment.get("status") != FAILED or not (text := (deployment["output_values"] or {}).get("deploy_stderr")):
            return None
        # A script run with tracing prints its inputs. Mask the credentials, which would let anyone signal as the
        # server.
        own = [each["value"] for each in deployment["config"]["inputs"] if each["name"] in CREDENTIALS]
        known = stored_secrets(self.state, self.installation.catalog)
        text = redact(str(text), with_lines([*self._secrets(), *known, *secret_texts(Secret(own))]))
        text = text if len(text) <= _STDERR_CHARACTERS else "..." + text[-_STDERR_CHARACTERS:]
        return (
            self.for_members(text)
            if SoftwareMarks(self.installation.store, self.state).was_given_secrets(record)
            else text
        )

    def _secrets(self) -> Iterator[str]:
        # A parameter's short value matches a template's line only by chance, and masking it there would give it away.
        given = {text for text in secret_texts(self.state.root.parameters) if len(text) <= SHORT}
        for templates in self._templates.values():
            yield from templates.secrets - given
        yield from long_secrets(self.state, self.installation.catalog)
