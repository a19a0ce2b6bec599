asyncapi: 3.0.0
info:
  title: iggybridge
  version: "1"
  description: >-
    Apache Iggy's metadata as a feed of changes, as current state and as routes of entity events, on NATS, Kafka and webhooks.
    Addresses are the defaults. See docs/events.md for order and rebuilds, and docs/routes.md for routes.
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
  webhook:
    host: hooks.example.com
    protocol: https
    description: Your own receiver, which a route's TO names.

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
  natsRoute:
    address: iggy.route.{route}.{type}
    description: The JetStream stream IGGY_ROUTE_<NAME>. Filter on iggy.route.<name>.> to leave out the route's checkpoint.
    servers:
      - $ref: "#/servers/nats"
    parameters:
      route:
        description: The route's name.
      type:
        description: The event's type after "iggy.entity.". It can hold dots.
        examples: [topics.deleted, gap, synced]
    messages:
      entityEvent:
        $ref: "#/components/messages/entityEvent"
  kafkaRoute:
    address: iggy.route.{route}
    description: Only partition 0 is written. Read with isolation.level=read_committed.
    servers:
      - $ref: "#/servers/kafka"
    parameters:
      route:
        description: The route's name.
    bindings:
      kafka:
        partitions: 1
        topicConfiguration:
          cleanup.policy: [delete]
    messages:
      entityEvent:
        $ref: "#/components/messages/entityEvent"
  webhookRoute:
    description: One POST at a time, in the route's FORMAT. A 2xx acknowledges it. See docs/webhooks.md, also for Discord, Teams and BODY.
    servers:
      - $ref: "#/servers/webhook"
    messages:
      cloudevents:
        $ref: "#/components/messages/postedEvent"
      batch:
        $ref: "#/components/messages/postedBatch"
      slack:
        $ref: "#/components/messages/postedSummary"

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
  routeToNATS:
    action: send
    channel:
      $ref: "#/channels/natsRoute"
  routeToKafka:
    action: send
    channel:
      $ref: "#/channels/kafkaRoute"
  routeToWebhook:
    action: send
    channel:
      $ref: "#/channels/webhookRoute"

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
    entityEvent:
      summary: What happened to one entity, or the notice gap or synced.
      contentType: application/cloudevents+json
      bindings:
        kafka:
          key:
            type: string
            description: The event's subject, or its type where it has none.
      payload:
        schemaFormat: application/schema+json;version=draft-07
        schema:
          $ref: ./events.schema.json
    postedEvent:
      summary: One entity event or notice.
      contentType: application/cloudevents+json
      headers:
        $ref: "#/components/schemas/webhookHeaders"
      payload:
        schemaFormat: application/schema+json;version=draft-07
        schema:
          $ref: ./events.schema.json
    postedBatch:
      summary: Entity events and notices, in order.
      contentType: application/cloudevents-batch+json
      headers:
        $ref: "#/components/schemas/webhookHeaders"
      payload:
        schemaFormat: application/schema+json;version=draft-07
        schema:
          type: array
          maxItems: 500
          items:
            $ref: ./events.schema.json
    postedSummary:
      summary: The summaries of events, one a line, escaped for Slack.
      headers:
        $ref: "#/components/schemas/webhookHeaders"
      payload:
        type: object
        required: [text]
        properties:
          text:
            type: string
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
  schemas:
    webhookHeaders:
      type: object
      description: As Standard Webhooks specifies them. There is a signature if the route has a SECRET.
      required: [webhook-id, webhook-timestamp]
      properties:
        webhook-id:
          type: string
        webhook-timestamp:
          type: string
        webhook-signature:
          type: string
  messageBindings:
    bySubject:
      kafka:
        key:
          type: string
          description: The entity's subject, such as streams/3/topics/0.
