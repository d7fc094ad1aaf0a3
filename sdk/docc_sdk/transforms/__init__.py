"""The steps of recipes. Each proves that it is legal, or says why it is not."""

from docc_sdk.transforms.accumulate import Accumulate
from docc_sdk.transforms.block_triangular import BlockTriangular
from docc_sdk.transforms.cache import Cache
from docc_sdk.transforms.call_matmul import CallMatmul
from docc_sdk.transforms.call_scan import CallScan
from docc_sdk.transforms.carry import Carry
from docc_sdk.transforms.collapse import Collapse
from docc_sdk.transforms.contract_arrays import ContractArrays
from docc_sdk.transforms.defer_guards import DeferGuards
from docc_sdk.transforms.distribute import Distribute
from docc_sdk.transforms.editing import LoopStep, Refused
from docc_sdk.transforms.expand import Expand
from docc_sdk.transforms.expand_in_place import ExpandInPlace
from docc_sdk.transforms.fix_sizes import FixSizes
from docc_sdk.transforms.fuse import Fuse
from docc_sdk.transforms.inline import Inline
from docc_sdk.transforms.interchange import Interchange
from docc_sdk.transforms.isolate import Isolate
from docc_sdk.transforms.join import Join
from docc_sdk.transforms.mapping import Parallelize, Vectorize
from docc_sdk.transforms.pack import Pack
from docc_sdk.transforms.peel import Peel
from docc_sdk.transforms.prefetch import Prefetch
from docc_sdk.transforms.privatize import Privatize
from docc_sdk.transforms.privatize_live import PrivatizeLive
from docc_sdk.transforms.push_updates import PushUpdates
from docc_sdk.transforms.reassociate import Reassociate
from docc_sdk.transforms.reschedule import Reschedule
from docc_sdk.transforms.share import Share
from docc_sdk.transforms.skew import Skew
from docc_sdk.transforms.split import Split
from docc_sdk.transforms.split_sum import SplitSum
from docc_sdk.transforms.stage import Stage
from docc_sdk.transforms.tile import Tile
from docc_sdk.transforms.tile_registers import TileRegisters
from docc_sdk.transforms.unroll import Unroll
from docc_sdk.transforms.unroll_and_jam import UnrollAndJam
from docc_sdk.transforms.version import Version
from docc_sdk.transforms.wavefront import Wavefront
from docc_sdk.transforms.when_large import WhenLarge
from docc_sdk.transforms.when_sized import WhenSized
from docc_sdk.transforms.widen import Widen
from docc_sdk.transforms.wrap import Wrap

__all__ = [
    "Accumulate",
    "BlockTriangular",
    "Cache",
    "CallMatmul",
    "CallScan",
    "Carry",
    "Collapse",
    "ContractArrays",
    "DeferGuards",
    "Distribute",
    "Expand",
    "ExpandInPlace",
    "FixSizes",
    "Fuse",
    "Inline",
    "Interchange",
    "Isolate",
    "Join",
    "LoopStep",
    "Pack",
    "Parallelize",
    "Peel",
    "Prefetch",
    "Privatize",
    "PrivatizeLive",
    "PushUpdates",
    "Reassociate",
    "Refused",
    "Reschedule",
    "Share",
    "Skew",
    "Split",
    "SplitSum",
    "Stage",
    "Tile",
    "TileRegisters",
    "Unroll",
    "UnrollAndJam",
    "Vectorize",
    "Version",
    "Wavefront",
    "WhenLarge",
    "WhenSized",
    "Widen",
    "Wrap",
]
