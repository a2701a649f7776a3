"""Running OpenTofu with no traffic but that to the cloud. The benchmarks use this too."""

import json
import os
import shutil

PROVIDER = "mirror.invalid/local/openstack"


def offline(prefix, folder):
    """Make a mirror in `folder` of the provider that is installed in `prefix`. Return the variables that select it."""
    [provider] = prefix.glob("plugins/*/*/openstack")
    shutil.copytree(provider, folder / "mirror" / PROVIDER, copy_function=os.symlink)
    # With no `direct` block beside the mirror, OpenTofu asks no registry.
    mirror, settings = json.dumps(str(folder / "mirror")), folder / ".tofurc"
    settings.write_text(f"provider_installation {{\n filesystem_mirror {{ path = {mirror} }}\n}}\n")
    return {"TF_CLI_CONFIG_FILE": str(settings), "CHECKPOINT_DISABLE": "1"}
