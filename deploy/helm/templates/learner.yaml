{{- $learner := dict "root" . "service" "learner" -}}
apiVersion: apps/v1
kind: StatefulSet
metadata: {{- include "w2v.metadata" $learner | nindent 2 }}
spec:
  replicas: 1 # one learner owns a model, and reads every partition
  podManagementPolicy: Parallel # so that an upgrade also replaces a pod that never became ready
  serviceName: {{ .Release.Name }}-learner
  selector:
    matchLabels: {{- include "w2v.selector" $learner | nindent 6 }}
  template: {{- include "w2v.pod" $learner | nindent 4 }}
          args: [learn, --config, /etc/w2v-stream/config/config.toml]
          ports: [{name: http, containerPort: 9108}]
          env:
            - {name: W2V_LEARNER_METRICS_HOST, value: 0.0.0.0}
            - {name: W2V_LEARNER_METRICS_PORT, value: "9108"}
            {{- include "w2v.secrets" (dict "root" . "needed" (list "W2V_REDIS_URL") "optional" list) | trim | nindent 12 }}
  volumeClaimTemplates:
    - metadata: {name: data}
      spec:
        accessModes: [ReadWriteOnce]
        resources: {requests: {storage: {{ quote .Values.learner.storage }}}}
        {{- with .Values.learner.storageClass }}
        storageClassName: {{ quote . }}
        {{- end }}
---
apiVersion: v1
kind: Service
metadata: {{- include "w2v.metadata" $learner | nindent 2 }}
spec:
  clusterIP: None
  selector: {{- include "w2v.selector" $learner | nindent 4 }}
  ports: [{name: http, port: 9108, targetPort: http}]
