"""The object store. Where Ceph's RGW differs from Swift, the sandbox's profile says which to expect."""

import hashlib
import hmac
from urllib.parse import urlsplit

import pytest

from tests.contract.client import send

pytestmark = pytest.mark.real_service


@pytest.fixture
def swift(demo):
    return demo.service("object-store", "")


@pytest.fixture
def box(swift, unique):
    """The path of a new container."""
    path = f"/{unique}"
    assert swift.put(path).status == 201
    yield path
    swift.post(path, None, headers={"X-Remove-Versions-Location": "x"})
    has_ids = "x-versions-enabled" in swift.request("HEAD", path).headers
    for each in swift.get(path + "?versions" * has_ids).body or ():
        swift.delete(f"{path}/{each['name']}" + (f"?version-id={each['version_id']}" if has_ids else ""))
    assert swift.delete(path).status == 204


def names(response):
    return [each.get("name") or each["subdir"] for each in response.body]


def test_a_container_merges_its_metadata_and_goes_only_when_empty(swift, box, stranger):
    assert swift.put(box, headers={"X-Container-Meta-A": "1", "X-Container-Meta-B": "2"}).status == 202
    assert swift.post(box, None, headers={"X-Container-Meta-A": "", "X-Container-Meta-C": "3"}).status == 204
    swift.put(f"{box}/a/b", b"hello")

    headers = swift.request("HEAD", box).headers
    assert [headers.get(f"x-container-meta-{key}") for key in "abc"] == [None, "2", "3"]
    assert (headers["x-container-object-count"], headers["x-container-bytes-used"]) == ("1", "5")
    assert swift.delete(box).status == 409
    assert stranger.service("object-store", "").get(swift.url + box).status == 403
    missing = swift.put(f"{box}-not/a", b"")
    assert (missing.status, "x-trans-id" in missing.headers) == (404, True)


def test_a_listing_is_in_order_of_name_and_takes_markers(swift, box):
    for name in ("c", "a/2", "b", "a/1"):
        swift.put(f"{box}/{name}", b"x")

    assert names(swift.get(box)) == ["a/1", "a/2", "b", "c"]
    assert names(swift.get(f"{box}?marker=a/1&limit=2")) == ["a/2", "b"]
    assert names(swift.get(f"{box}?prefix=a/&end_marker=a/2")) == ["a/1"]
    assert names(swift.get(f"{box}?delimiter=/")) == ["a/", "b", "c"]
    assert names(swift.get(f"{box}?marker=c")) == []
    assert swift.get(f"{box}?limit=10001").status == 412


def test_an_object_is_read_by_range_and_by_etag(swift, box):
    etag = hashlib.md5(b"hello").hexdigest()
    assert swift.put(f"{box}/a", b"hullo", headers={"ETag": etag}).status == 422
    assert swift.put(f"{box}/a", b"hello", headers={"ETag": etag}).headers["etag"] == etag
    swift.put(f"{box}/empty", b"")

    part = swift.get(f"{box}/a", headers={"Range": "bytes=1-99"})
    assert (part.status, part.body) == (206, b"ello")
    assert swift.get(f"{box}/empty", headers={"Range": "bytes=0-9"}).status == 416
    assert swift.get(f"{box}/a", headers={"If-None-Match": etag}).status == 304
    assert swift.get(f"{box}/a", headers={"If-Match": "0" * 32}).status == 412


def test_the_only_conditional_write_is_of_a_new_object_and_rgw_has_none(demo, swift, box):
    statuses = [swift.put(f"{box}/a", b"1", headers={"If-None-Match": value}).status for value in ("*", "*", "0" * 32)]

    assert statuses == ([201, 201, 201] if demo.cloud.profile.object_store == "rgw" else [201, 412, 400])
    assert swift.put(f"{box}/a", b"2", headers={"If-Match": "0" * 32}).status == 201


def test_a_public_container_is_read_without_a_token_but_not_listed(demo, swift, box):
    swift.put(f"{box}/a", b"hello")
    assert send(demo.cloud, "GET", f"{swift.url}{box}/a").status == 401

    swift.post(box, None, headers={"X-Container-Read": ".r:*"})

    assert [send(demo.cloud, "GET", swift.url + path).status for path in (f"{box}/a", box)] == [200, 401]


def test_a_temporary_url_allows_one_method_and_rgw_ignores_a_containers_key(demo, swift, box, unique):
    def status(method, signed_for, key, digest="sha1", expires=2**31 - 1):
        path = "/v1" + urlsplit(swift.url).path.rpartition("/v1")[2]
        signature = hmac.digest(key.encode(), f"{signed_for}\n{expires}\n{path}{box}/a".encode(), digest).hex()
        url = f"{swift.url}{box}/a?temp_url_sig={signature}&temp_url_expires={expires}"
        return send(demo.cloud, method, url, b"").status

    is_rgw = demo.cloud.profile.object_store == "rgw"
    refused = 403 if is_rgw else 401
    swift.post(box, None, headers={"X-Container-Meta-Temp-URL-Key": "inner"})
    swift.post("", None, headers={"X-Account-Meta-Temp-URL-Key-2": unique})
    demo.cleanups.append(lambda: swift.post("", None, headers={"X-Remove-Account-Meta-Temp-URL-Key-2": "x"}))

    assert [status("HEAD", "GET", unique), status("PUT", "PUT", unique), status("GET", "GET", unique)] == [
        404,
        201,
        200,
    ]
    assert [status("GET", "PUT", unique), status("GET", "GET", "wrong")] == [refused, refused]
    assert status("GET", "GET", unique, expires=1) in (401, 403)
    assert [status("GET", "GET", "inner"), status("GET", "GET", unique, "sha256")] == [refused if is_rgw else 200] * 2


def test_an_overwritten_object_is_copied_and_comes_back_when_its_successor_is_deleted(swift, box):
    swift.post(box, None, headers={"X-Versions-Location": box[1:]})
    swift.put(f"{box}/a", b"one")
    time = swift.request("HEAD", f"{box}/a").headers["x-timestamp"]
    swift.put(f"{box}/a", b"two")

    [copy, _] = names(swift.get(box))
    assert copy.startswith(f"001a/{time}")
    swift.delete(f"{box}/a")
    assert (names(swift.get(box)), swift.get(f"{box}/a").body) == (["a"], b"one")


def test_versions_have_ids_where_the_store_knows_the_header(demo, swift, box):
    swift.post(box, None, headers={"X-Versions-Enabled": "true"})
    if demo.cloud.profile.object_versioning != "by id":
        assert "x-versions-enabled" not in swift.request("HEAD", box).headers
        return
    one, two = (swift.put(f"{box}/a", text).headers["x-object-version-id"] for text in (b"one", b"two"))

    assert [(each["version_id"], each["is_latest"]) for each in swift.get(f"{box}?versions").body] == [
        (two, True),
        (one, False),
    ]
    assert [each["version_id"] for each in swift.get(f"{box}?versions&marker=a&version_marker={two}").body] == [one]
    swift.delete(f"{box}/a")
    assert (swift.get(f"{box}/a").status, swift.get(f"{box}/a?version-id={one}").body) == (404, b"one")
    assert swift.delete(box).status == 409
