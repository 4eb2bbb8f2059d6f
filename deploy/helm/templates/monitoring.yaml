{{- if .Values.monitoring.enabled }}
{{- /* The operator names a PodMonitor's job NAMESPACE/NAME. */}}
{{- $job := printf "job=\"%s/%s-" .Release.Namespace .Release.Name }}
{{- range $service := list "learner" "api" }}
---
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: {{ $.Release.Name }}-{{ $service }}
  labels: {{- toYaml $.Values.monitoring.labels | nindent 4 }}
spec:
  selector:
    matchLabels: {{- include "w2v.selector" (dict "root" $ "service" $service) | nindent 6 }}
  podMetricsEndpoints:
    - port: http
      interval: 15s
      {{- if eq $service "api" }}
      authorization:
        credentials: {name: {{ quote $.Values.secret }}, key: W2V_API_KEY}
      {{- end }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: {{ $.Release.Name }}-{{ $service }}
  labels: {{- toYaml $.Values.monitoring.labels | nindent 4 }}
spec: {{- $.Files.Get (printf "files/%s-alerts.yml" $service) | replace "job=\"w2v-" $job | nindent 2 }}
{{- end }}
{{- end }}
{{- if .Values.monitoring.dashboard }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ .Release.Name }}-dashboard
  labels: {grafana_dashboard: "1"}
data:
  w2v-stream.json: | {{- .Files.Get "files/dashboard.json" | nindent 4 }}
{{- end }}
