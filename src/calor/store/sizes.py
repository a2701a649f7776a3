"""Finding whether a stack is large, at a cost that does not grow with it."""

from calor.store.store import Store


def has_more_records(store: Store, root_id: str, most: int) -> bool:
    query = "SELECT 1 FROM records WHERE root_id = :root LIMIT 1 OFFSET :most"
    with store.transaction() as connection:
        return connection.scalar(query, {"root": root_id, "most": most}) is not None
