# A pair of bridges from three Iggy nodes to Kafka and NATS, with two routes, the console and monitoring.
image: {repository: registry.example.com/iggybridge}

settings:
  CLUSTER: prod
  IGGY_URL: [iggy-n0:3000, iggy-n1:3000, iggy-n2:3000]
  KAFKA_BROKERS: [kafka:9092]
  NATS_URL: [nats:4222]
  RETENTION: 30d
  BUFFER: 134217728

secrets:
  IGGY_TOKEN: {name: iggybridge, key: iggy-token}
  ADMIN_TOKEN: {name: iggybridge, key: admin-token}
  VIEW_TOKEN: {name: iggybridge, key: view-token}

routes:
  alerts:
    settings:
      FORMAT: slack
      # After |- YAML leaves the text as it is.
      WHERE: |-
        action == "deleted" && !names.stream.matches("-(tmp|test)$")
    secrets:
      TO: {name: iggybridge, key: slack-url}
  team_a:
    settings:
      TO: kafka
      STREAMS: [orders, orders-*]

podMonitor: {enabled: true}
prometheusRule: {enabled: true}
dashboard: {enabled: true}
