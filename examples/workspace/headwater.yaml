warehouse: ./lake

sources:
  fleet:
    type: postgres
    shards:
      eu1: "${EU1_URL}"
      eu2: "${EU2_URL}"
    copy_rate: 20MiB        # a second, from each host
    max_retained_log: 10GiB

tables:
  raw.blocks:
    from: fleet
    table: "shard*.blocks"
    unique_across_shards: true

  search.block_access:      # id, root_id, depth, ancestors, permissions, state
    tree: {from: raw.blocks, id: id, parent: parent_id, inherit: {permissions: union}}
