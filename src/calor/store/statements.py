"""The statements that every operation runs. Building one takes longer than running it, so each is built once."""

from sqlalchemy import BindParameter, bindparam, func, select, union_all, update

from calor.store.sealing import HEAD_BYTES
from calor.store.tables import intents, keys, messages, operations, records, snapshots, stacks

# SQLAlchemy's UPDATE sets any column that shares a parameter's name, so these avoid the names `root_id` and `epoch`.
_ROOT: BindParameter[str] = bindparam("root")
_EPOCH: BindParameter[int] = bindparam("owner")

CURRENT_OPERATION = select(stacks.c.operation_id).where(stacks.c.id == _ROOT)
KEY = select(keys.c.body).where(keys.c.id == bindparam("id"))
NONCES = union_all(
    *(
        select(func.substr(table.c.body, 1, HEAD_BYTES)).where(table.c.root_id == _ROOT)
        for table in (stacks, records, intents)
    )
)
LIVE_STACKS = select(stacks).where(stacks.c.root_id == _ROOT, stacks.c.deleted_at.is_(None) | (stacks.c.id == _ROOT))
RECORDS = select(records).where(records.c.root_id == _ROOT).order_by(records.c.created_at, records.c.id)
WAITING_INTENTS = select(intents).where(intents.c.root_id == _ROOT, intents.c.record_id.is_not(None))
INBOX = select(messages).where(messages.c.root_id == _ROOT).order_by(messages.c.sequence)
SNAPSHOTS = select(snapshots).where(snapshots.c.root_id == _ROOT)
WORK = union_all(
    select(operations.c.id).filter_by(root_id=_ROOT, is_done=False), select(messages.c.id).filter_by(root_id=_ROOT)
)
ABANDONED_INTENTS = (
    select(intents)
    .filter_by(project_id=bindparam("project_id"), record_id=None)
    .join(stacks, stacks.c.id == intents.c.root_id)
    .filter_by(cloud_id=bindparam("cloud_id"))
    .order_by(intents.c.sent_at)
)

RAISE_EPOCH = update(stacks).where(stacks.c.id == _ROOT).values(epoch=stacks.c.epoch + 1).returning(stacks.c.epoch)
AS_OWNER = update(stacks).where(stacks.c.id == _ROOT, stacks.c.epoch == _EPOCH).returning(stacks.c.operation_id)
RETARGET = update(stacks).where(
    stacks.c.id == _ROOT, stacks.c.operation_id == bindparam("base"), stacks.c.deleted_at.is_(None)
)
END_OPERATIONS = update(operations).filter_by(root_id=_ROOT, is_done=False).values(is_done=True)
