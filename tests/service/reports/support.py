"""Asking for a report as a front end does, and resources to ask about."""

from datetime import datetime

from calor.service.reports import REPORTS
from calor.service.reports.subject import Subject
from tests.world import resource


def ask(stack, kind, **query):
    """About a stack of a `World`."""
    return stack.world.run(REPORTS[kind](Subject(stack.world.installation, stack.stored(), None, query)))


def ask_server(served, kind, **query):
    """From the store alone, as another node of a cluster would answer."""
    return served.world.run(REPORTS[kind](Subject(served.world.installation, served.root(), None, query)))


def route(user, stack, kind, **query):
    return user.http.get(f"{user.url}/calor/v1/{user.project_id}/stacks/{stack}/{kind}", params=query)


def work(seconds=0, after=None, **properties):
    return resource("OS::Heat::TestResource", after, wait_secs=seconds, **properties)


def group(count, member, **more):
    return resource("OS::Heat::ResourceGroup", count=count, resource_def=member) | more


def seconds_between(since, until):
    return (datetime.fromisoformat(until) - datetime.fromisoformat(since)).total_seconds()
