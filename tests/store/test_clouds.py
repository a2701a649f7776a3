"""A clone has its original's project ids and object ids, and one state may hold stacks of both."""

import pytest

from calor.model import Intent, KnownCloud, Retained
from calor.store.clouds import editing, known_clouds, places_in_use
from calor.store.queries import project_records, records_with_ids, retained_with_ids
from calor.store.store import NameTaken
from tests.store.databases import new_stack, record


def test_only_the_stacks_of_one_cloud_see_each_others_objects(store):
    owner, beside, cloned = (new_stack(store, name, cloud_id=id) for name, id in (("s", "a"), ("t", "a"), ("s", "b")))
    held, owned = record(owner, "it"), {"id": "it", "root_id": owner.id, "project_id": "p"}
    held.physical_id = "object"
    store.put(store.records, held)
    store.put(store.retained, Retained(**owned, physical_id="object", address="it"))
    store.put(store.intents, Intent(**owned, region="", record_id=None, sent_at=1, key="k", search={}))

    for root, count in ((beside, 1), (cloned, 0)):
        found = (
            records_with_ids(store, root, ["object"]),
            retained_with_ids(store, root, ["object"]),
            project_records(store, "p", beside=root.id),
            store.records_of("p", "object", root.cloud_id),
            store.abandoned_intents("p", root.cloud_id),
            store.running_on_other_stacks(root),
        )
        assert [len(each) for each in found] == [count] * len(found)


def test_clouds_are_merged_whole_or_not_at_all(store):
    for name, id in (("s", "a"), ("t", "b"), ("s", "c")):
        new_stack(store, name, cloud_id=id)
        store.put(store.clouds, KnownCloud(id=id, project_id="p", differs_from=["a"] if id == "c" else []))

    with pytest.raises(NameTaken), editing(store) as editor:
        editor.merge("a", editor.clouds["c"])
    with editing(store) as editor:
        editor.merge("a", editor.clouds["b"])

    assert places_in_use(store) == {("b", ""), ("c", "")}
    assert {id: each.differs_from for id, each in known_clouds(store).items()} == {"b": [], "c": ["b"]}
