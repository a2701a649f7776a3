"""Why a request is turned down, where its templates are not the reason."""


class Refused(Exception):
    pass


class NoSuchStack(Refused):
    pass


class Conflict(Refused):
    """The stack is in a state that rules the request out, or its name is taken."""


class TooSoon(Conflict):
    """Another request got in first, and this one may succeed if it is planned again."""


class NoSuchResource(Refused):
    pass


class NoSuchThing(Refused):
    """An event, output, snapshot, type, config or deployment that is not there, or not the caller's."""
