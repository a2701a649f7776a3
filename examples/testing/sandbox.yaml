# What the templates name and a new sandbox lacks. `calor seed --os-cloud CLOUD --out FILE` writes such a file.
images: [ubuntu-24.04]
