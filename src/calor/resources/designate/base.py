"""What zones and record sets share."""

from calor.template.constraints import Length, Range
from calor.types.contract import Failure, Instance, Wait
from calor.types.rest import RestType
from calor.types.schema import IN_PLACE, Prop
from calor.types.usage import NO_QUOTA

DESCRIPTION = Prop("string", "What it is for.", change=IN_PLACE, constraints=[Length(max=160)])


def ttl(description: str) -> Prop:
    return Prop("integer", description, change=IN_PLACE, constraints=[Range(min=1, max=2**31 - 1)])


class DesignateType(RestType):
    service = "dns"
    quota = NO_QUOTA
    busy_statuses = ("PENDING",)
    deletes_at_once = False
    # After a lost reply, find the object by its name, which is unique. Putting a token in it, as other types do, would
    # cost another update of the name servers to remove the token.
    found_by = ("name", "type", "description")
    filters = ("name", "type")

    async def delete(self, obj: Instance) -> Wait | None:
        waiting = await super().delete(obj)
        if waiting and (await self.fetch(obj) or {}).get("status") == "ERROR":
            raise Failure("Went to status ERROR")
        return waiting
