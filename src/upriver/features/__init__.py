"""A folder for each feature. They join the core through `upriver.registries`."""
