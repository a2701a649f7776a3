"""A server of the sandbox's Nova, booted under QEMU.

Its network is restricted: it reaches calor and the loopback ports that the test names, and has no default route.
"""

import os
import socket
import subprocess
import time
from ipaddress import ip_network
from pathlib import Path
from urllib.parse import urlsplit

from tests.api.served import until
from tests.guests.config_drive import write_config_drive

LOOPBACK = "127.0.0.1"
_PATIENCE_S = 1200
_KERNEL = (
    "root=/dev/nvme0n1 rw console=ttyS0 quiet panic=-1 net.ifnames=0 mitigations=off cryptomgr.notests no_timer_check"
)


def template(name):
    return (Path(__file__).parent / "templates" / f"{name}.yaml").read_text()


def _free_port():
    with socket.create_server((LOOPBACK, 0)) as held:
        return held.getsockname()[1]


class Guest:
    def __init__(self, admin, stack, name, folder, reaches=(), serves=()):
        """`reaches` maps an (address, port) that the guest may call to a port on loopback.

        `serves` lists the guest's ports that the test calls. `ports` then has the loopback port for each.
        """
        id = until(lambda: admin.resources(stack).get(name, {}).get("physical_resource_id"))
        self._server = admin.sdk.compute.get(f"/servers/{id}", microversion="2.3").json()["server"]
        (port,) = until(lambda: list(admin.sdk.network.ports(device_id=id)))
        self.address, self._mac = port.fixed_ips[0]["ip_address"], port.mac_address
        self._network = ip_network(admin.sdk.network.get_subnet(port.fixed_ips[0]["subnet_id"]).cidr)
        key = self._server["key_name"]
        query = {"params": {"user_id": self._server["user_id"]}, "microversion": "2.10"}
        self._keys = (
            {key: admin.sdk.compute.get(f"/os-keypairs/{key}", **query).json()["keypair"]["public_key"]} if key else {}
        )
        self._folder, self._calor_port, self._reaches = folder, urlsplit(admin.root).port, dict(reaches)
        self.ports = {each: _free_port() for each in serves}

    def __enter__(self):
        image, drive = Path(os.environ["CALOR_TEST_GUESTS"]), self._folder / "config-drive.iso"
        write_config_drive(drive, self._server, self._keys, self._mac, self.address, self._network)
        calor_at = self._network[-2]
        variables = f"systemd.setenv=CALOR_AT={calor_at} systemd.setenv=CALOR_PORT={self._calor_port}"
        options = [
            ("-accel", "tcg"),
            ("-m", "768"),
            ("-display", "none"),
            ("-serial", "stdio"),
            ("-kernel", image / "vmlinuz"),
            ("-append", f"{_KERNEL} {variables}"),
            ("-drive", f"id=root,if=none,format=raw,snapshot=on,file={image / 'disk.img'}"),
            ("-device", "nvme,drive=root,serial=root"),
            ("-drive", f"if=virtio,format=raw,readonly=on,file={drive}"),
            ("-netdev", self._netdev(self._reaches | {(calor_at, self._calor_port): self._calor_port})),
            ("-device", f"virtio-net-pci,netdev=net,romfile=,mac={self._mac}"),
        ]
        command = ["qemu-system-x86_64", "-nodefaults", "-no-reboot", *(word for pair in options for word in pair)]
        with (self._folder / "console.log").open("w") as log:
            self._process = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=log, stderr=log)
        return self

    def __exit__(self, *error):
        self._process.kill()
        self._process.wait()
        print(self.console)

    def _netdev(self, reaches):
        network = self._network
        own = f"net={network},host={network[-3]},dns={network[-4]},dhcpstart={network[-32]}"
        outward = (
            f"guestfwd=tcp:{address}:{port}-cmd:socat - TCP:{LOOPBACK}:{target}"
            for (address, port), target in reaches.items()
            if address != self.address
        )
        inward = (f"hostfwd=tcp:{LOOPBACK}:{outer}-{self.address}:{inner}" for inner, outer in self.ports.items())
        return ",".join(["user,id=net,restrict=on,ipv6=off", own, *outward, *inward])

    @property
    def console(self):
        return (self._folder / "console.log").read_text(errors="replace")

    def until(self, condition):
        """Polls slowly, to leave the processor to the emulator."""
        deadline = time.monotonic() + _PATIENCE_S
        while not (result := condition()):
            assert self._process.poll() is None, "QEMU has ended"
            assert self.complaints() == []
            assert time.monotonic() < deadline, "gave up waiting"
            time.sleep(1)
        return result

    def completes(self, api, stack, action):
        """Wait for an operation that needs this guest."""

        def has_ended():
            status = api.show(stack)["stack_status"]
            return status.startswith(action) and not status.endswith("IN_PROGRESS")

        self.until(has_ended)
        return api.wait(stack, f"{action}_COMPLETE")

    def complaints(self):
        """What cloud-init has found wrong, or deprecated."""
        return [line for line in self.console.splitlines() if ".py[WARNING]" in line or ".py[ERROR]" in line]
