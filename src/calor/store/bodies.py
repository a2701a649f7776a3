"""Opening rows' sealed bodies, with the parts that they refer to."""

from collections.abc import Callable, Sequence

from calor.store import tables
from calor.store.connection import Connection, Row
from calor.store.documents import Assembler, Parts, digest_of, digests_in
from calor.store.parts import opened_key, part_id
from calor.store.sealing import Sealer, StoreError, refers_to_parts
from calor.template.values import Json

_SHOWN_BYTES, _SHOWN_KEPT = range(20_000, 4_000_000), 4


class MissingPart(StoreError):
    def __init__(self) -> None:
        super().__init__("The state is damaged: a stored file or other large value is missing, or was altered")


class _Texts(Parts):
    def __missing__(self, digest: str) -> bytes:
        raise MissingPart


class Bodies:
    def __init__(self, sealer: Sealer, sealed: Callable[[Sequence[Row]], list[bytes]]) -> None:
        """`sealed` gives the rows' sealed bodies, which a shared state may have to fetch."""
        self.sealer, self._sealed = sealer, sealed
        # Clients poll big stacks. A sealed body names its parts by their contents, so it always means the same.
        self._shown: dict[bytes, Json] = {}

    def open(self, connection: Connection, rows: Sequence[Row], to_show: bool = False) -> list[Json]:
        """With `to_show`, a body may come from a cache, so do not change it."""
        sealed, known = self._sealed(rows), self._shown if to_show else {}
        if not any(map(refers_to_parts, sealed)):
            return list(map(self.sealer.open, sealed))
        due = {body: row["root_id"] for row, body in zip(rows, sealed, strict=True) if body not in known}
        texts = {body: self.sealer.decrypt(body) for body in due}
        parts = self._parts(connection, {(due[body], each) for body in due for each in digests_in(texts[body])})
        assembler = Assembler(parts.__getitem__)
        opened = [known[body] if body in known else assembler.document(texts[body]) for body in sealed]
        if to_show and sum(map(len, parts.values())) in _SHOWN_BYTES:
            large = {body: each for body, each in zip(sealed, opened, strict=True) if refers_to_parts(body)}
            self._shown = dict(list((known | large).items())[-_SHOWN_KEPT:])
        return opened

    def _parts(self, connection: Connection, wanted: set[tuple[str, str]]) -> Parts:
        """The parts that have these (root id, digest), and those that they refer to."""
        roots, texts = {tables.parts_key_id(root_id): root_id for root_id, _ in wanted}, _Texts()
        found = connection.execute("SELECT id, body FROM keys WHERE id IN :ids", {"ids": roots}) if roots else ()
        keys = {roots[id]: opened_key(self.sealer, body) for id, body in found}
        while ids := {part_id(keys[root], digest) for root, digest in wanted if root in keys and digest not in texts}:
            rows, wanted = connection.rows("SELECT * FROM parts WHERE id IN :ids", {"ids": ids}), set()
            for row, text in zip(rows, map(self.sealer.decrypt, self._sealed(rows)), strict=True):
                if part_id(keys[row["root_id"]], digest := digest_of(text)) != row["id"]:
                    raise MissingPart
                texts[digest] = text
                wanted.update((row["root_id"], each) for each in digests_in(text))
        return texts

    def texts(self, sealed_parts: Sequence[bytes]) -> Callable[[str], bytes]:
        """Gives the text of any of these parts, by its digest."""
        return _Texts((digest_of(text), text) for text in map(self.sealer.decrypt, sealed_parts)).__getitem__
