warehouse: ./lake
functions: macros.sql

sources:
  bus: {type: kafka, brokers: "${BROKERS}", format: json}

tables:
  raw.rides:
    from: bus
    topic: rides
    event_time: ended_at
    lateness: 1m
    partition_by: ["day(ended_at)"]
    columns: {fare: "decimal(9, 2)"}

  ref.cities:
    key: [code]

  ref.rates:                # euros for one unit, from that time on
    key: [currency, since]
    columns: {since: timestamptz, euros: "decimal(9, 6)"}

  clean.rides:
    partition_by: ["day(ended_at)"]
    sql: |
      select id, ended_at, city_code(city) as city, fare
      from raw.rides where status = 'done' and fare > 0

  enriched.rides:
    partition_by: ["day(ended_at)"]
    sql: |
      select r.id, r.ended_at, c.name as city, to_cents(r.fare * x.euros) as euros
      from clean.rides r
      left join ref.cities c on c.code = r.city
      asof left join ref.rates x on x.currency = c.currency and r.ended_at >= x.since

  marts.revenue:
    sql: |
      select ended_at::date as day, city, count(*) as rides, sum(euros) as euros
      from enriched.rides group by all
