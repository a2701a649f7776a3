"""The form for a request: its fields, the files that it lacks, and its mistakes. Nothing here asks the cloud."""

from __future__ import annotations

from dataclasses import replace

from calor.changes.editing import Composition
from calor.changes.request import CreateOrUpdate, EditedText
from calor.changes.revisions import compose, starting_point
from calor.engine.installation import Installation
from calor.model import Stack
from calor.plan.fixed_point import plan_offline
from calor.plan.inputs import PlanInputs
from calor.service.checking import checking_inputs
from calor.service.forms.fields import Fields
from calor.service.forms.files import Files
from calor.service.forms.kinds import Kinds
from calor.service.forms.layout import groups_of
from calor.template.budget import too_many_resources
from calor.template.bundle import Program
from calor.template.diagnostics import Diagnostic
from calor.template.documents import Documents
from calor.template.values import Json

# A form is made again after every pause in typing, and a check takes time for each resource.
_MOST_CHECKED = 2000
_MOST_DIAGNOSTICS = 200


def form(installation: Installation, request: CreateOrUpdate, root: Stack | None) -> Json:
    """`root` is the stack whose sources the request starts from, if any. This blocks."""
    base = starting_point(installation.store, request, root)[0] if root else None
    if request.edit and not (base or request.edit.template):
        request = replace(request, edit=replace(request.edit, template=EditedText("", "")))
    composition = compose(installation, request, base)
    program = Program(composition.bundle, installation.limits, shown=composition.shown)
    inputs = checking_inputs(program, installation.catalog)
    if root:
        inputs.state.hidden = installation.store.hidden_values(root.id)
    found, documents, files = _check(inputs), Documents.of(composition.bundle), Files(program, installation.catalog)
    fields = Fields(inputs, composition, request.edit.values if request.edit else {}) if program.root else None
    diagnostics = [*_of_edit(composition), *(each for each in found if not (fields and fields.conveys(each)))]
    diagnostics.sort(key=lambda each: each.severity != "error")
    return {
        "description": program.root and program.root.description,
        "groups": groups_of(program.root) if program.root else [],
        "parameters": fields.to_json(Kinds(program, installation.catalog, files.read).of_root()) if fields else [],
        "missing_files": [{"name": name, "is_data": is_data} for name, is_data in files.missing(found).items()],
        "unused_files": files.unused(documents),
        "stray_values": composition.stray_values,
        "diagnostics": [_placed(each, documents) for each in diagnostics[:_MOST_DIAGNOSTICS]],
        "is_readable": program.root is not None,
    }


def _check(inputs: PlanInputs) -> list[Diagnostic]:
    """What an offline check finds, unless the stack is too large to check quickly."""
    program = inputs.program.copy()
    if program.limits.resources <= _MOST_CHECKED:
        return plan_offline(inputs).diagnostics
    program.limits = replace(program.limits, resources=_MOST_CHECKED)
    too_many = too_many_resources(_MOST_CHECKED)
    found = plan_offline(replace(inputs, program=program)).diagnostics
    others = [each for each in found if (each.code, each.message) != (too_many.code, too_many.message)]
    if len(others) == len(found):
        return found
    message = f"This stack has more than {_MOST_CHECKED:,} resources, so only its plan checks them all"
    return [Diagnostic("not-checked", message, severity="warning"), *others]


def _of_edit(composition: Composition) -> list[Diagnostic]:
    conveyed = {each.at for each in composition.value_errors.values()}
    return [each for each in composition.diagnostics if each.at not in conveyed]


def _placed(diagnostic: Diagnostic, documents: Documents) -> Json:
    """A diagnostic's JSON, which names a file only if that is a document that the user can open."""
    shown, name = diagnostic.to_json(), diagnostic.at.source.name
    if name == documents.template.name or name in documents.environments or name in documents.files:
        return shown
    return shown | dict.fromkeys(("file", "line", "column"))
