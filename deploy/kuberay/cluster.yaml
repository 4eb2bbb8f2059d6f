# One model, learnt by four learners on KubeRay. docs/distributed.md says how to use it, and how far it is tested.
# Set the image, the brokers and the topic. `replicas` must be at least W2V_RAY_LEARNERS.
apiVersion: ray.io/v1
kind: RayCluster
metadata: {name: recs}
spec:
  headGroupSpec:
    rayStartParams: {}
    template:
      metadata:
        annotations: {ray.io/overwrite-container-cmd: "true"}
      spec:
        enableServiceLinks: false # a Service named w2v-... would add W2V_* variables, and an unknown one is an error
        automountServiceAccountToken: false
        securityContext: {runAsNonRoot: true, fsGroup: 10001}
        volumes:
          - {name: data, persistentVolumeClaim: {claimName: recs-keeper}}
        containers:
          # Ray's head and the keeper, which end and start again together.
          - name: keeper
            image: &image YOUR-REGISTRY/w2v-stream-ray:0.1.0
            command: [sh, -ec]
            args:
              - | # with that file in its home, Ray asks no cloud's metadata address where it runs
                echo 'max_workers: 0' > ~/ray_bootstrap_config.yaml
                ray start --head --port=6379 --num-cpus=0 --include-dashboard=false --object-store-memory=2000000000
                exec w2v-stream learn
            env:
              - {name: W2V_RAY_ADDRESS, value: auto}
              - {name: W2V_RAY_LEARNERS, value: "4"}
              - {name: W2V_KAFKA_SERVERS, value: "kafka:9092"}
              - {name: W2V_KAFKA_TOPICS, value: events}
              - {name: W2V_LEARNER_METRICS_HOST, value: 0.0.0.0}
              - {name: W2V_REDIS_URL, valueFrom: {secretKeyRef: {name: recs-keys, key: W2V_REDIS_URL}}}
              - &no-reports {name: RAY_USAGE_STATS_ENABLED, value: "0"}
              - &auth {name: RAY_AUTH_MODE, value: token}
              - &token {name: RAY_AUTH_TOKEN, valueFrom: {secretKeyRef: {name: recs-ray, key: token}}}
            ports:
              - {name: gcs-server, containerPort: 6379}
              - {name: keeper-metrics, containerPort: 9108}
            volumeMounts: [{name: data, mountPath: /data}]
            resources:
              requests: {cpu: "2", memory: 8Gi}
              limits: {memory: 8Gi}
            securityContext: &confined {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
            # KubeRay's own probes need wget and Ray's dashboard. Not /readyz: that waits for the learners.
            startupProbe: {httpGet: {path: /healthz, port: 9108}, periodSeconds: 5, failureThreshold: 120}
            livenessProbe: {tcpSocket: {port: 6379}, failureThreshold: 6}
            readinessProbe: {tcpSocket: {port: 6379}}
  workerGroupSpecs:
    - groupName: learners
      replicas: 4
      minReplicas: 0
      maxReplicas: 64
      # One CPU for Ray to give out, so one learner a pod. The Kafka client's threads use part of another.
      rayStartParams: {num-cpus: "1", node-manager-port: "6380", object-store-memory: "1000000000"}
      template:
        spec:
          enableServiceLinks: false
          automountServiceAccountToken: false
          securityContext: {runAsNonRoot: true}
          containers:
            - name: learner
              image: *image
              env: [*no-reports, *auth, *token]
              resources:
                requests: {cpu: 1500m, memory: 4Gi}
                limits: {memory: 4Gi}
              securityContext: *confined
              livenessProbe: {tcpSocket: {port: 6380}, initialDelaySeconds: 30, failureThreshold: 6}
              readinessProbe: {tcpSocket: {port: 6380}}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: recs-keeper}
spec:
  accessModes: [ReadWriteOnce]
  resources: {requests: {storage: 20Gi}}
---
# Whoever can use Ray's ports can run code in these pods. Only the keeper's metrics are open to others.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: recs-ray}
spec:
  podSelector: {matchLabels: {ray.io/cluster: recs}}
  policyTypes: [Ingress]
  ingress:
    - from: [{podSelector: {matchLabels: {ray.io/cluster: recs}}}]
    - ports: [{port: 9108}]
