{{/* These take a dict of `root`, the chart's context, and `service`, which is "learner" or "api". */}}

{{- define "w2v.selector" -}}
app.kubernetes.io/name: w2v-stream
app.kubernetes.io/instance: {{ .root.Release.Name | quote }}
app.kubernetes.io/component: {{ .service }}
{{- end }}

{{- define "w2v.metadata" -}}
name: {{ .root.Release.Name }}-{{ .service }}
labels: {{- include "w2v.selector" . | nindent 2 }}
{{- end }}

{{/* A pod, up to its one container's shared fields. The caller goes on with that container's own. */}}
{{- define "w2v.pod" -}}
{{- $values := .root.Values }}
{{- $own := get $values .service -}}
metadata:
  labels: {{- include "w2v.selector" . | nindent 4 }}
  annotations:
    checksum/config: {{ toJson $values.config | sha256sum | quote }}
spec:
  {{- /* A Service named w2v-... would add W2V_* variables, and an unknown one is an error. */}}
  {{- $fixed := dict "enableServiceLinks" false "automountServiceAccountToken" false }}
  {{- mergeOverwrite (deepCopy $values.pod) (deepCopy $own.pod) $fixed | toYaml | nindent 2 }}
  volumes:
    - {name: config, configMap: {name: {{ .root.Release.Name }}-config}}
    - {name: tmp, emptyDir: {}}
    {{- if eq .service "api" }}
    - {name: data, emptyDir: {}}
    {{- end }}
    {{- with $values.tlsSecret }}
    - {name: tls, secret: {secretName: {{ quote . }}}}
    {{- end }}
  containers:
    - name: {{ .service }}
      image: {{ required "set image to the one that you built from deploy/Dockerfile" $values.image | quote }}
      resources: {{- toYaml $own.resources | nindent 8 }}
      securityContext:
        allowPrivilegeEscalation: false
        readOnlyRootFilesystem: true
        capabilities: {drop: [ALL]}
      volumeMounts:
        - {name: config, mountPath: /etc/w2v-stream/config, readOnly: true}
        - {name: tmp, mountPath: /tmp}
        - {name: data, mountPath: /data}
        {{- if $values.tlsSecret }}
        - {name: tls, mountPath: /etc/w2v-stream/tls, readOnly: true}
        {{- end }}
      startupProbe: {httpGet: {path: /healthz, port: http}, periodSeconds: 5, timeoutSeconds: 5, failureThreshold: 120}
      livenessProbe: {httpGet: {path: /healthz, port: http}, timeoutSeconds: 5, failureThreshold: 12}
      readinessProbe: {httpGet: {path: /readyz, port: http}, periodSeconds: 5, timeoutSeconds: 5}
{{- end }}

{{/* Variables from the Secret. Takes `root`, and lists of the `needed` and the `optional` keys. */}}
{{- define "w2v.secrets" -}}
{{- $secret := required "set secret to the name of a Secret with W2V_REDIS_URL and W2V_API_KEY" .root.Values.secret }}
{{- $optional := concat .optional (list "W2V_KAFKA_PASSWORD" "W2V_KAFKA_TLS_KEY_PASSWORD") }}
{{- range concat .needed $optional }}
- name: {{ . }}
  valueFrom: {secretKeyRef: {name: {{ quote $secret }}, key: {{ . }}, optional: {{ has . $optional }}}}
{{- end }}
{{- end }}
