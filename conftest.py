"""Loads the plugin from the checkout, so that `pytest` works here whether or not the package is installed."""

pytest_plugins = ["conformance.plugin"]
