# Required: the image that you built from deploy/Dockerfile and pushed, with its tag.
image: ""

# Required: the name of a Secret of yours, in the release's namespace. Its keys:
#   W2V_REDIS_URL, W2V_API_KEY                                           required
#   W2V_API_WRITE_KEY, W2V_KAFKA_PASSWORD, W2V_KAFKA_TLS_KEY_PASSWORD    optional
secret: ""

# The name of a Secret with certificates and keys, which is mounted at /etc/w2v-stream/tls.
tlsSecret: ""

# The settings of both services, as in docs/configuration.md. They go into a ConfigMap, so secret ones are refused.
# The folder, addresses and ports are the chart's.
config:
  name: default
  kafka:
    servers: [] # required
    topics: [events]

# Fields of both pods' spec, such as imagePullSecrets, nodeSelector and tolerations.
pod:
  securityContext:
    runAsNonRoot: true
    runAsUser: 10001
    runAsGroup: 10001
    fsGroup: 10001
    fsGroupChangePolicy: OnRootMismatch
    seccompProfile: {type: RuntimeDefault}

learner:
  storage: 20Gi
  storageClass: "" # the cluster's default
  resources:
    requests: {cpu: 1, memory: 2Gi}
  pod: # on top of the above
    terminationGracePeriodSeconds: 120 # for the last checkpoint

api:
  replicas: 2
  resources: # for each of config.api.workers, a core and a copy of the snapshot
    requests: {cpu: 1, memory: 1Gi}
  pod: {}

monitoring:
  enabled: false # PodMonitors and alert rules, for the Prometheus Operator
  labels: {} # those by which your Prometheus selects them
  dashboard: false # a ConfigMap for Grafana's sidecar; one dashboard shows every release
