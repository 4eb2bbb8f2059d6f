{{- $api := dict "root" . "service" "api" -}}
{{- $keys := dict "root" . "needed" (list "W2V_REDIS_URL" "W2V_API_KEY") "optional" (list "W2V_API_WRITE_KEY") -}}
apiVersion: apps/v1
kind: Deployment
metadata: {{- include "w2v.metadata" $api | nindent 2 }}
spec:
  replicas: {{ .Values.api.replicas }}
  strategy:
    rollingUpdate: {maxUnavailable: 0} # while Redis is away, a new pod cannot load what an old one holds
  selector:
    matchLabels: {{- include "w2v.selector" $api | nindent 6 }}
  template: {{- include "w2v.pod" $api | nindent 4 }}
          args: [serve, --config, /etc/w2v-stream/config/config.toml]
          ports: [{name: http, containerPort: 8000}]
          env:
            - {name: W2V_API_HOST, value: 0.0.0.0}
            - {name: W2V_API_PORT, value: "8000"}
            {{- include "w2v.secrets" $keys | trim | nindent 12 }}
          lifecycle:
            preStop: {exec: {command: [sleep, "5"]}} # it answers on until the Service has dropped it
---
apiVersion: v1
kind: Service
metadata: {{- include "w2v.metadata" $api | nindent 2 }}
spec:
  selector: {{- include "w2v.selector" $api | nindent 4 }}
  ports: [{name: http, port: 8000, targetPort: http}]
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {{- include "w2v.metadata" $api | nindent 2 }}
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {{- include "w2v.selector" $api | nindent 6 }}
