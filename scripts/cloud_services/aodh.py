"""Aodh's API, evaluator and notifier, with a stand-in for Gnocchi on the second port."""

from scripts.cloud_services.place import HERE, Place

TYPE, PATH, PORT = "alarming", "", 30


def prepare(place: Place) -> dict[str, list[str]]:
    settings = place.write(
        "aodh.conf",
        f"""
[DEFAULT]
transport_url = fake://
default_log_levels = aodh.evaluator=WARN,oslo_db=ERROR,keystonemiddleware=WARN,stevedore=WARN
[database]
connection = sqlite:///{place.folder}/aodh.sqlite
sqlite_synchronous = false
[evaluator]
evaluation_interval = 2
[service_credentials]
{place.credentials}
[keystone_authtoken]
interface = public
{place.credentials}
""",
    )
    # Aodh finds Gnocchi in the catalogue. With this name, `down` removes the entry along with Aodh's.
    identity, region = place.admin.identity, place.account["region_name"]
    entry = identity.create_service(name=f"calor-{place.name}", type="metric")
    url = f"http://127.0.0.1:{place.port + 1}"
    identity.create_endpoint(service_id=entry.id, interface="public", url=url, region_id=region)
    return {"all": place.script(str(HERE / "aodh_process.py"), place.port, settings)}
