"""Reading the templates, environments and parameter values of a stage's stacks."""

from __future__ import annotations

from collections.abc import Collection, Iterator

from calor.classes import dataclass
from calor.service.local.files import Gatherer
from calor.service.project.model import ProjectStack, Setting, Stage
from calor.service.taken_outputs import Link, matching_links, without_rivals
from calor.service.variables import secret_layer
from calor.template.diagnostics import Invalid, Problems, Source, did_you_mean, one_of
from calor.template.layers import SourceDocument
from calor.template.limits import Limits
from calor.template.loading import load
from calor.template.outline import section


@dataclass(frozen=True)
class StackFiles:
    template: SourceDocument | None
    environments: list[SourceDocument]
    values: list[SourceDocument]
    links: list[Link]
    is_whole: bool  # If not, the gatherer's problems say why.


@dataclass(frozen=True)
class _Outline:
    """The names that a template declares."""

    parameters: list[str]
    outputs: list[str]
    problems: Problems


class StageFiles:
    def __init__(self, stage: Stage) -> None:
        self.stage, self._outlines = stage, dict[str, _Outline]()

    def read(
        self, stack: ProjectStack, gatherer: Gatherer, overridden: Collection[str] = (), needs_secrets: bool = True
    ) -> StackFiles:
        """`overridden` are parameters that the caller gives itself. Mistakes are added to the gatherer's problems."""
        problems = self._outline(stack).problems.copy()
        if problems.error_count:
            gatherer.problems.extend(problems)
            return StackFiles(None, [], [], [], is_whole=False)
        template = gatherer.template(stack.template.value, stack.template.at)
        environments = [layer for each in stack.environments for layer in gatherer.environments([each.value], each.at)]
        settings = {name: each for name, each in self._settings(stack, problems) if name not in overridden}
        values = [
            _layer(name, each, gatherer, problems, needs_secrets)
            for name, each in settings.items()
            if each.kind != "output"
        ]
        links = self.links(stack, problems, overridden)
        gatherer.problems.extend(problems)
        is_whole = all([template, *values]) and len(environments) == len(stack.environments)
        return StackFiles(template, environments, _joined(values), links, is_whole and not problems.error_count)

    def parameters(self, stack: ProjectStack) -> list[str]:
        """The parameters that a stack's template declares."""
        return self._outline(stack).parameters

    def links(self, stack: ProjectStack, problems: Problems, overridden: Collection[str] = ()) -> list[Link]:
        """The outputs that a stack takes, as the stage's templates declare them."""
        links, given = dict[str, Link](), {*stack.parameters, *overridden}
        for each in stack.parameters_from:
            source = self.stage.stacks[each.value]
            if (outputs := self._outputs(source, problems)) is None:
                continue
            try:
                matching = matching_links(outputs, self.parameters(stack), source.name, source.address, each.at)
                links = without_rivals([*links.values(), *(link for link in matching if link.parameter not in given)])
            except Invalid as error:
                problems.invalid(error, each.at)
        for name, setting in stack.parameters.items():
            if setting.kind == "output" and name not in overridden:
                source, output = self.stage.stacks[setting.value[0]], setting.value[1]
                links[name] = Link(name, source.name, output, source.address, setting.at)
                if (outputs := self._outputs(source, problems)) is not None and output not in outputs:
                    message = f'The template of "{source.key}" has no output "{output}"'
                    problems.error("bad-link", message, setting.at, one_of(output, outputs))
        return list(links.values())

    def takers(self, source: ProjectStack) -> Iterator[tuple[ProjectStack, Link]]:
        """Each stack that takes an output of this one."""
        for stack in self.stage.stacks.values():
            if any(each.value == source.key for each in stack.needs):
                yield from ((stack, link) for link in self.links(stack, Problems()) if link.address == source.address)

    def _settings(self, stack: ProjectStack, problems: Problems) -> Iterator[tuple[str, Setting]]:
        for name, setting in stack.parameters.items():
            if not setting.is_shared or name in self.parameters(stack):
                yield name, setting
                continue
            outlines = [self._outline(each) for each in self.stage.stacks.values()]
            declared = {each for outline in outlines for each in outline.parameters}
            if name not in declared and not any(each.problems.error_count for each in outlines):
                shown, at = setting.at.unknown_key(setting.value, declared)
                message = f'No stack of stage {stack.stage} has a parameter "{shown}"'
                problems.error("undeclared-parameter", message, at, did_you_mean(name, declared))

    def _outputs(self, source: ProjectStack, problems: Problems) -> list[str] | None:
        outline = self._outline(source)
        problems.extend(outline.problems)
        return None if outline.problems.error_count else outline.outputs

    def _outline(self, stack: ProjectStack) -> _Outline:
        if stack.key not in self._outlines:
            gatherer, found = Gatherer(Limits()), Problems()
            document = gatherer.document(stack.template.value, stack.template.at)
            data = document and load(Source(document.name, str(document.content)), found, gatherer.limits)
            gatherer.problems.extend(each for each in found if each.severity == "error")
            parameters, outputs = (list(section(data, word)) for word in ("parameters", "outputs"))
            self._outlines[stack.key] = _Outline(parameters, outputs, gatherer.problems)
        return self._outlines[stack.key]


def _layer(
    name: str, setting: Setting, gatherer: Gatherer, problems: Problems, needs_secrets: bool
) -> SourceDocument | None:
    at = setting.at
    if setting.kind == "variable":
        try:
            layer = secret_layer(name, setting.value, may_be_unset=not needs_secrets)
        except Invalid as error:
            problems.invalid(error, at)
            return None
    elif setting.kind == "value":
        layer = SourceDocument(at.source.name, {name: setting.value}, "values")
    elif (text := gatherer.text(setting.value, at)) is not None:
        layer = SourceDocument(setting.value, {name: text}, "values")
    else:
        return None
    gatherer.attribute(layer.name, name, at)
    return layer


def _joined(layers: list[SourceDocument | None]) -> list[SourceDocument]:
    """One layer for each source. No two of the layers set the same parameter, so their order does not matter."""
    joined: dict[str, SourceDocument] = {}
    for layer in filter(None, layers):
        content = joined.setdefault(layer.name, layer).content
        assert isinstance(content, dict) and isinstance(layer.content, dict)
        content.update(layer.content)
    return list(joined.values())
