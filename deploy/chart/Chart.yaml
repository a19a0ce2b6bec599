apiVersion: v2
name: iggybridge
description: Follows Apache Iggy's metadata change log into NATS, Kafka and webhooks.
type: application
version: 0.2.0
appVersion: "0.2.0"
kubeVersion: ">=1.27.0-0"
keywords: [iggy, cdc, kafka, nats]
