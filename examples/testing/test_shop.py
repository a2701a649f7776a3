"""Tests of the shop's template. Run them with `pytest examples/testing`."""

from pathlib import Path

import calor

SHOP = Path(__file__).parent.parent / "shop" / "shop.yaml"


def test_each_web_server_has_a_public_address(calor_sandbox: calor.SandboxClient) -> None:
    shop = calor_sandbox.up("shop", SHOP, parameters={"web_count": 3, "image": "ubuntu-24.04"})

    public = [each["floating_ip_address"] for each in calor_sandbox.objects("floatingips")]
    assert len(public) == 3
    assert sorted(shop.outputs["urls"]) == sorted(f"http://{address}" for address in public)


def test_a_larger_flavor_keeps_the_data(calor_sandbox: calor.SandboxClient) -> None:
    calor_sandbox.up("shop", SHOP)

    plan = calor_sandbox.plan("shop", SHOP, parameters={"flavor": "m1.small"})

    assert plan.harm == "interrupting", plan
