"""The limits of a Wormhole chip. Those of a Blackhole are no tighter."""

#: The schedule kind of a kernel. Its attributes are the fields of `traffic.Settings`.
SCHEDULE = "tenstorrent.grid"
#: The side of a tile, in elements.
TILE = 32
#: The rows and the columns of cores.
GRID = 8
#: The part of a core's L1 memory that dataflow buffers may take.
L1_BYTES = 1336 * 1024
#: The dataflow buffers of a core.
BUFFERS = 32
DRAM_BYTES = 12 * 10**9
#: The longest side of a block, in tiles. This one is the back end's own.
BLOCK = 16
#: The dtypes that a tile may have, with their sizes.
ITEMSIZES = {"float32": 4, "bfloat16": 2}
