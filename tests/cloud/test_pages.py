from calor.cloud.collection import Collection
from tests.cloud.front import answer


def test_cinders_volume_types_are_read_past_the_first_page(world, front):
    links = [{"rel": "next", "href": "http://elsewhere.invalid/types?marker=a"}]
    pages = iter([{"volume_types": [{"id": "a"}], "volume_type_links": links}, {"volume_types": [{"id": "b"}]}])
    front.before = lambda method, path: answer(200, next(pages)) if path.endswith("/types") else None

    assert world.list(Collection("block-storage", "/types", "volume_type", "volume_types")) == [
        {"id": "a"},
        {"id": "b"},
    ]
