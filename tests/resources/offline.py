"""Checking a resource with no cloud, for types whose service the sandbox lacks."""

from calor.resources.catalog import installed
from calor.service.checking import check_offline
from calor.template.bundle import Bundle, Program, SourceDocument
from calor.template.limits import Limits
from tests.world import hot


def complaints(definition):
    """Its errors and warnings, as texts."""
    program = Program(Bundle(SourceDocument("main.yaml", hot({"it": definition})), {}, ()), Limits())
    return [str(each) for each in check_offline(program, installed()).diagnostics]
