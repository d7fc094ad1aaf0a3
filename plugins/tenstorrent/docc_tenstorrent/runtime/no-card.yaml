# One Wormhole chip, for which the vendor's compiler can work when there is no card.
arch: {0: Wormhole}
chips: {0: [0, 0, 0, 0]}
ethernet_connections: []
chips_with_mmio: [{0: 0}]
harvesting: {0: {noc_translation: true, harvest_mask: 1}}
boards: [[{board_id: 72059269369839616}, {board_type: n150}, {chips: [0]}]]
