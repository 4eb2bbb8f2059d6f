{{- range list "redis.url" "api.key" "api.write_key" "kafka.password" "kafka.tls_key_password" }}
{{- $path := splitList "." . }}
{{- if dig (first $path) (last $path) "" $.Values.config }}
{{- fail (printf "config.%s would go into a ConfigMap: put it in the Secret, as W2V_%s" . (join "_" $path | upper)) }}
{{- end }}
{{- end }}
{{- if not .Values.config.kafka.servers }}
{{- fail "set config.kafka.servers to a list of brokers, as HOST:PORT" }}
{{- end -}}
apiVersion: v1
kind: ConfigMap
metadata: {{- include "w2v.metadata" (dict "root" . "service" "config") | nindent 2 }}
data:
  config.toml: | {{- toToml .Values.config | nindent 4 }}
