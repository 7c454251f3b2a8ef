"""What another array library needs to add itself to arrayviz."""

from arrayviz.arrays.array_api_engine import ArrayApiEngine
from arrayviz.arrays.device import DevicePart
from arrayviz.arrays.host import HostPart
from arrayviz.arrays.records import Placement, Shard, Summary
from arrayviz.arrays.source import Source, adapts
from arrayviz.arrays.stored import stored_source

__all__ = [
    "ArrayApiEngine",
    "DevicePart",
    "HostPart",
    "Placement",
    "Shard",
    "Source",
    "Summary",
    "adapts",
    "stored_source",
]
