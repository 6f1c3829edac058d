"""AMD GPUs, through hip-python and hipRTC."""

from conformance.devices.hip.device import HipDevice, count

__all__ = ["HipDevice", "count"]
