warehouse: ./lake

sources:
  crm: {type: mysql, url: "${CRM_URL}"}

tables:
  raw.customers:            # The mirror. The offline job adds `score` to it.
    from: crm
    table: crm.customers
  raw.traits:               # Each event carries only the traits that it changes.
    key: [id]
    merge: patch
    order_by: at
