from tests.contract.client import NOWHERE


def test_a_volume_takes_time_and_is_private(demo, stranger):
    volume = demo.cinder.make("volume", size="1")
    assert (volume["status"], volume["volume_type"], volume["bootable"]) == ("creating", "__DEFAULT__", "false")
    assert demo.cinder.settle("volume", volume, "available")["size"] == 1
    assert stranger.cinder.get(f"/volumes/{volume['id']}").error == (404, "itemNotFound")


def test_a_malformed_volume_is_refused(demo):
    def refusal(**fields):
        return demo.cinder.attempt("volume", **{"size": 1} | fields).status

    assert refusal(size=0) == 400
    assert refusal(metadata={"count": 1}) == 400
    assert refusal(multiattach=True) == 400
    assert refusal(availability_zone="nowhere") == 400
    assert refusal(imageRef=NOWHERE) == 400
    assert refusal(colour="red", version="3.53") == 400
    assert refusal(volume_type="nothing") == 404
    assert refusal(snapshot_id=NOWHERE) == 404


def test_a_volume_is_found_by_its_metadata_which_can_be_changed(demo, unique):
    volume = demo.volume(metadata={"token": unique, "kept": "yes"})
    found = demo.cinder.get(f"/volumes/detail?metadata=%7B%22token%22:%22{unique}%22%7D")["volumes"]
    assert [each["id"] for each in found] == [volume["id"]]
    path = f"/volumes/{volume['id']}/metadata"
    assert demo.cinder.delete(f"{path}/token").status == 200
    assert demo.cinder.delete(f"{path}/token").status == 404
    assert demo.cinder.post(path, {"metadata": {"a": "1"}})["metadata"] == {"kept": "yes", "a": "1"}
    assert demo.cinder.put(path, {"metadata": {"b": "2"}})["metadata"] == {"b": "2"}
    demo.cinder.post(f"/volumes/{volume['id']}/action", {"os-update_readonly_flag": {"readonly": True}})
    assert demo.cinder.show("volume", volume)["metadata"] == {"b": "2", "readonly": "True"}


def test_a_url_cannot_name_a_metadata_key_with_a_slash_or_the_ending_of_a_format(demo):
    path = f"/volumes/{demo.volume(metadata=dict.fromkeys(('a', 'a.json', 'a/b'), '1'))['id']}/metadata"
    assert demo.cinder.delete(f"{path}/a%2Fb").status == 404
    assert demo.cinder.delete(f"{path}/a.json").status == 200
    assert demo.cinder.get(path)["metadata"].keys() == {"a.json", "a/b"}


def test_a_volume_grows_but_never_shrinks(demo):
    volume = demo.volume(size=2)
    action = f"/volumes/{volume['id']}/action"
    assert demo.cinder.post(action, {"os-extend": {"new_size": 1}}).error == (400, "badRequest")
    assert demo.cinder.post(action, {"os-extend": {"new_size": 3}}).status == 202
    assert demo.cinder.settle("volume", volume, "available")["size"] == 3


def test_a_snapshot_holds_its_volume_and_passes_on_its_size_and_image(demo):
    volume = demo.volume(size=2, imageRef=demo.image_id())
    snapshot = demo.cinder.settle("snapshot", demo.cinder.make("snapshot", volume_id=volume["id"]), "available")
    assert demo.cinder.delete(f"/volumes/{volume['id']}").error == (400, "badRequest")
    assert demo.cinder.attempt("volume", size=1, snapshot_id=snapshot["id"]).status == 400
    copy = demo.volume(size=None, snapshot_id=snapshot["id"])
    assert (copy["size"], copy["bootable"]) == (2, "true")


def test_retyping_can_make_a_volume_multiattach(demo, admin, unique):
    body = {"volume_type": {"name": unique, "extra_specs": {"multiattach": "<is> True"}}}
    assert demo.cinder.post("/types", body).status == 403
    admin.cinder.discard_later(f"/types/{admin.cinder.post('/types', body)['volume_type']['id']}")
    volume = demo.volume()
    assert demo.cinder.post(f"/volumes/{volume['id']}/action", {"os-retype": {"new_type": unique}}).status == 202
    retyped = demo.cinder.settle("volume", volume, "available")
    assert (retyped["volume_type"], retyped["multiattach"]) == (unique, True)
