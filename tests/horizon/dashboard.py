"""Horizon with heat-dashboard, on a free loopback port, which it prints. Run by Horizon's own Python.

Arguments: Keystone's URL, and a folder for static files.
"""

import os
import sys
from pathlib import Path

import heat_dashboard.enabled
import openstack_dashboard.local.enabled
from django.conf import settings
from django.core.management import call_command
from django.core.servers import basehttp
from django.core.wsgi import get_wsgi_application


def configure(auth_url, folder):
    # The same as copying the plug-in's `enabled` files into Horizon, which is how it is installed.
    openstack_dashboard.local.enabled.__path__.extend(heat_dashboard.enabled.__path__)
    os.environ["DJANGO_SETTINGS_MODULE"] = "openstack_dashboard.settings"
    policies = Path(heat_dashboard.__file__).parent / "conf"
    settings.POLICY_FILES["orchestration"] = str(policies / "heat_policy.yaml")
    settings.DEFAULT_POLICY_FILES["orchestration"] = str(policies / "default_policies" / "heat.yaml")
    settings.OPENSTACK_KEYSTONE_URL = auth_url
    settings.ALLOWED_HOSTS = ["127.0.0.1"]
    # Sessions share the cache with a note on each static file, and would be evicted at the usual size.
    cache = {"BACKEND": "django.core.cache.backends.locmem.LocMemCache", "OPTIONS": {"MAX_ENTRIES": 100_000}}
    settings.CACHES = {"default": cache}
    settings.STATIC_ROOT = str(Path(folder, "static"))
    settings.LOGGING = {
        "version": 1,
        "disable_existing_loggers": False,
        "formatters": {"plain": {"format": "%(levelname)s %(name)s %(message)s"}},
        "handlers": {"stderr": {"class": "logging.StreamHandler", "formatter": "plain"}},
        "root": {"handlers": ["stderr"], "level": "INFO"},
    }


def main(auth_url, folder):
    configure(auth_url, folder)
    application = get_wsgi_application()
    from django.contrib.staticfiles.handlers import StaticFilesHandler

    call_command("collectstatic", interactive=False, link=True, verbosity=0)
    basehttp.run(
        "127.0.0.1", 0, StaticFilesHandler(application), threading=True, on_bind=lambda port: print(port, flush=True)
    )


if __name__ == "__main__":
    main(*sys.argv[1:])
