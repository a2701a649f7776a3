"""Designate's API, central, worker and producer, with its fake backend. It sends no DNS packet."""

from scripts.cloud_services.place import HERE, Place

TYPE, PATH, PORT = "dns", "", 10


def prepare(place: Place) -> dict[str, list[str]]:
    settings = place.write(
        "designate.conf",
        f"""
[DEFAULT]
transport_url = fake://
state_path = {place.folder}
quota_zones = 100
[storage:sqlalchemy]
connection = sqlite:///{place.folder}/designate.sqlite
sqlite_synchronous = false
[heartbeat_emitter]
emitter_type = noop
[service:api]
api_base_uri = {place.url}
[service:worker]
poll_delay = 0
[service:producer]
enabled_tasks = increment_serial
[producer_task:increment_serial]
interval = 1
[keystone_authtoken]
interface = public
{place.credentials}
""",
    )
    place.write("api-paste.ini", (place.venv / "etc/designate/api-paste.ini").read_text())
    place.environment["OS_DESIGNATE_CONFIG_DIR"] = str(place.folder)
    place.run(place.script("designate-manage", "--config-file", settings, "database", "sync"))
    return {"all": place.script(str(HERE / "designate_process.py"), place.port)}
