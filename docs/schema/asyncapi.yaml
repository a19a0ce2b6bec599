asyncapi: 3.0.0
info:
  title: iggybridge
  version: "1"
  description: >-
    Apache Iggy's metadata as a feed of changes, and as current state, on NATS and Kafka.
    Addresses are the defaults. See docs/events.md for order and rebuilds.
  license:
    name: Apache-2.0
defaultContentType: application/json

servers:
  nats:
    host: localhost:4222
    protocol: nats
  kafka:
    host: localhost:9092
    protocol: kafka

channels:
  natsFeed:
    address: iggy.metadata.{type}
    description: The JetStream stream IGGY_METADATA. Filter on iggy.metadata.> to leave out the bridge's checkpoint.
    servers:
      - $ref: "#/servers/nats"
    parameters:
      type:
        description: The event's type after "iggy.metadata.". It can hold dots.
        examples: [change.topics.topic_created, item.streams, rebuild.started, rebuild.completed, heartbeat]
    messages:
      event:
        $ref: "#/components/messages/event"
  kafkaFeed:
    address: iggy.metadata
    description: Only partition 0 is written. Read with isolation.level=read_committed.
    servers:
      - $ref: "#/servers/kafka"
    bindings:
      kafka:
        partitions: 1
        topicConfiguration:
          cleanup.policy: [delete]
    messages:
      event:
        $ref: "#/components/messages/event"
  natsState:
    address: $KV.iggy_metadata.{key}
    description: The key-value bucket iggy_metadata. Keys that start with _ are the bridge's own.
    servers:
      - $ref: "#/servers/nats"
    parameters:
      key:
        description: The entity's subject with . for /, or _status.
        examples: [streams.3.topics.0, _status]
    messages:
      item:
        $ref: "#/components/messages/item"
      deleted:
        $ref: "#/components/messages/deletedKey"
      status:
        $ref: "#/components/messages/status"
  kafkaState:
    address: iggy.metadata.state
    description: One key for each entity. Read with isolation.level=read_committed. Keys that start with _ are the bridge's own.
    servers:
      - $ref: "#/servers/kafka"
    bindings:
      kafka:
        partitions: 1
        topicConfiguration:
          cleanup.policy: [compact]
    messages:
      item:
        $ref: "#/components/messages/item"
      deleted:
        $ref: "#/components/messages/tombstone"
      status:
        $ref: "#/components/messages/status"

operations:
  publishFeedToNATS:
    action: send
    channel:
      $ref: "#/channels/natsFeed"
  publishFeedToKafka:
    action: send
    channel:
      $ref: "#/channels/kafkaFeed"
  keepStateInNATS:
    action: send
    channel:
      $ref: "#/channels/natsState"
  keepStateInKafka:
    action: send
    channel:
      $ref: "#/channels/kafkaState"

components:
  messages:
    event:
      summary: A change, a rebuild's marker or item, or a heartbeat.
      contentType: application/cloudevents+json
      headers:
        type: object
        required: [content-type]
        properties:
          content-type:
            const: application/cloudevents+json
      bindings:
        kafka:
          key:
            type: string
            description: The event's subject, or its type where it has none.
      payload:
        schemaFormat: application/schema+json;version=draft-07
        schema:
          $ref: ./events.schema.json
    item:
      summary: An entity as it is now.
      bindings:
        $ref: "#/components/messageBindings/bySubject"
      payload:
        schemaFormat: application/schema+json;version=draft-07
        schema:
          $ref: ./events.schema.json#/definitions/item
    deletedKey:
      summary: The entity is gone. There is no body.
      headers:
        type: object
        required: [KV-Operation]
        properties:
          KV-Operation:
            enum: [DEL, PURGE]
    tombstone:
      summary: The entity is gone.
      bindings:
        $ref: "#/components/messageBindings/bySubject"
      payload:
        type: "null"
    status:
      summary: How current the keys are.
      bindings:
        kafka:
          key:
            type: string
            const: _status
      payload:
        schemaFormat: application/schema+json;version=draft-07
        schema:
          $ref: ./events.schema.json#/definitions/status
  messageBindings:
    bySubject:
      kafka:
        key:
          type: string
          description: The entity's subject, such as streams/3/topics/0.
