# example-values.yaml is a whole example, and docs/deploying.md explains it.

image:
  # Your build of the Dockerfile, as in registry.example.com/iggybridge.
  repository: iggybridge
  # By default the chart's appVersion.
  tag: ""
  pullPolicy: IfNotPresent
  pullSecrets: []

# nameOverride also goes into the selector. Choose both at the first install: a new name replaces the pods at once.
nameOverride: ""
fullnameOverride: ""

# One is active for each sink and route, and the others stand by.
replicas: 2

# The variables of docs/settings.md, without BRIDGE_. A list is joined with commas.
# Quote a WHERE, and a name that looks like a number or like yes or no.
#   IGGY_URL: [iggy-n0:3000, iggy-n1:3000]
#   NATS_URL: nats:4222
settings: {}

# The variables that have a _FILE form, each with a key of a Secret that exists. They are mounted as files.
#   IGGY_TOKEN: {name: iggybridge, key: iggy-token}
#   NATS_TLS_CA: {name: nats-ca, key: ca.crt}
#   SIGNING_KEY: {name: iggybridge-keys, key: signing.pem}
#   TRUSTED_KEYS: {name: iggybridge-keys, key: trusted.pem}
secrets: {}

# Each route has settings and secrets like those above, without BRIDGE_ROUTE_<NAME>_.
#   team_a:
#     settings: {TO: nats, STREAMS: [orders, orders-*]}
routes: {}

# Only checkpoint files need a disk: those of CHECKPOINT=file, of stdout, and of a plain sink of your own.
# Name a PersistentVolumeClaim that exists, and set replicas to 1. A rollout then stops the old pod first.
stateClaim: ""

# The Service of the console, which the secret VIEW_TOKEN turns on. It is the admin port, so keep it off public networks.
service:
  enabled: true
  type: ClusterIP
  port: 8099
  annotations: {}

# Two ways to publish the console. The paths leave out /status and /metrics, which need no token.
ingress:
  enabled: false
  className: ""
  annotations: {}
  hosts:
    - host: iggybridge.example.com
      paths:
        - {path: /ui, pathType: Prefix}
        - {path: /api, pathType: Prefix}
  tls: []
httpRoute:
  enabled: false
  annotations: {}
  parentRefs: []
  hostnames: []
  rules:
    - matches:
        - path: {type: PathPrefix, value: /ui}
        - path: {type: PathPrefix, value: /api}

# More pods answer more of the console's questions. They deliver no faster, since the others stand by.
autoscaling:
  enabled: false
  minReplicas: 2
  maxReplicas: 4
  targetCPUUtilizationPercentage: 80

# A node's drain waits while no bridge is ready, since one may hold the only copy of some changes.
disruptionBudget:
  enabled: true

# These two need the Prometheus Operator, which selects them by their labels.
podMonitor:
  enabled: false
  interval: 15s
  labels: {}
# The rules cover every bridge that Prometheus scrapes, so one release is enough to install them.
prometheusRule:
  enabled: false
  labels: {}

# A ConfigMap with the Grafana dashboard, and the labels by which Grafana's sidecar finds it.
dashboard:
  enabled: false
  labels: {grafana_dashboard: "1"}

# A snapshot holds the server's whole state in memory, and so does each route. Measure before you set a limit.
resources:
  requests: {cpu: 50m, memory: 64Mi}

livenessProbe:
  httpGet: {path: /healthz, port: admin}
  timeoutSeconds: 5
# It leaves routes out, so that a refusing webhook cannot stall the rollout that cures it.
readinessProbe:
  httpGet: {path: "/readyz?routes=false", port: admin}
  timeoutSeconds: 5

# These two are laid over what the restricted Pod Security Standard asks for, and a read-only root.
# While podSecurityContext is empty, the pod has the fsGroup 65532. For none, as on OpenShift, write {runAsNonRoot: true}.
podSecurityContext: {}
securityContext: {}

# The bridge never calls Kubernetes. Name an account for the sake of a cloud identity, such as that of MSK's IAM login.
serviceAccountName: ""
serviceAccount:
  # The account is named after the release, unless it is given a name.
  create: false
  automount: false
  annotations: {}

podAnnotations: {}
podLabels: {}
# Other variables, as in a container's env: HTTPS_PROXY, GOMEMLIMIT.
extraEnv: []
volumes: []
volumeMounts: []
nodeSelector: {}
tolerations: []
affinity: {}
