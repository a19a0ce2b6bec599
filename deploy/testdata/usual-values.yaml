# The keys of helm create, as they are usually set.
nameOverride: metadata
fullnameOverride: bridge
serviceAccount: {create: true, name: cloud, automount: true, annotations: {role: msk}}
podLabels: {team: data, app.kubernetes.io/name: other}
podSecurityContext: {fsGroup: null, runAsUser: 1000680000}
securityContext: {readOnlyRootFilesystem: false}
service: {type: NodePort, port: 80}
ingress:
  enabled: true
  className: nginx
  tls: [{secretName: console, hosts: ["*.example.com"]}]
livenessProbe: {periodSeconds: 30}
readinessProbe: {httpGet: null, exec: {command: [iggybridge, status]}}
autoscaling: {enabled: true, targetMemoryUtilizationPercentage: 70}
volumes: [{name: keys, secret: {secretName: keys}}]
volumeMounts: [{name: keys, mountPath: /keys, readOnly: true}]
secrets:
  SIGNING_KEY: {name: keys, key: signing.pem}
  TRUSTED_KEYS_FILE: {name: keys, key: trusted.pem}
