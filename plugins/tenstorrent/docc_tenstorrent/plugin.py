"""The hooks of the Tenstorrent back end."""

from __future__ import annotations

from typing import TYPE_CHECKING

from docc.hooks import hookimpl

if TYPE_CHECKING:
    from docc.extensions import Target
    from docc.nest import Transformation

DOCC_API = 1


@hookimpl
def docc_targets() -> list[Target]:
    from docc_tenstorrent.targets import Tenstorrent, TenstorrentSim

    return [Tenstorrent(), TenstorrentSim()]


@hookimpl
def docc_transformations() -> list[type[Transformation]]:
    from docc_tenstorrent.steps import CoreGrid, Multicast, OffloadTiles, TileBlocks

    return [OffloadTiles, CoreGrid, TileBlocks, Multicast]
