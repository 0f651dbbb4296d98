{{/* Takes a list of the root context and the component. */}}
{{- define "myrmex.labels" -}}
app.kubernetes.io/name: myrmex
app.kubernetes.io/instance: {{ (first .).Release.Name | quote }}
app.kubernetes.io/component: {{ last . }}
{{- end }}

{{- define "myrmex.publicUrl" -}}
{{ .Values.gateway.publicUrl | default (printf "https://%s-gateway.%s.svc:8443" .Release.Name .Release.Namespace) }}
{{- end }}

{{- define "myrmex.gatewaySettings" -}}
{{- if hasKey .Values.gateway.config "database_url" }}
{{- fail "gateway.config.database_url: put it into a Secret, and name that in gateway.databaseSecret" }}
{{- end }}
{{- range list "gateway_id" "peer_url" }}
{{- if and $.Values.gateway.databaseSecret (hasKey $.Values.gateway.config .) }}
{{- fail (printf "gateway.config.%s: each pod has its own, so remove this key" .) }}
{{- end }}
{{- end }}
{{- $own := dict "public_url" (include "myrmex.publicUrl" .) }}
{{- if .Values.gateway.tlsSecret }}
{{- $own = merge $own (dict "tls_cert_path" "/etc/myrmex-tls/tls.crt" "tls_key_path" "/etc/myrmex-tls/tls.key") }}
{{- end }}
{{- merge $own .Values.gateway.config | toPrettyJson }}
{{- end }}

{{- define "myrmex.agentSettings" -}}
{{- range list "agent_id" "private_key_path" "audit_log_path" }}
{{- if hasKey $.Values.agent.config . }}
{{- fail (printf "agent.config.%s: each node has its own, so remove this key" .) }}
{{- end }}
{{- end }}
{{- toPrettyJson .Values.agent.config }}
{{- end }}

{{/* Under a limit on CPU, Kubernetes refuses a larger request. */}}
{{- define "myrmex.agentResources" -}}
{{- $given := .Values.agent.resources | default dict | deepCopy }}
{{- $cpu := ternary (dig "limits" "cpu" "500m" $given) "10m" .Values.agent.hostAccess }}
{{- merge $given (dict "requests" (dict "cpu" $cpu)) | toJson }}
{{- end }}

{{/* Takes the list of capabilities to keep. */}}
{{- define "myrmex.confined" -}}
allowPrivilegeEscalation: false
readOnlyRootFilesystem: true
capabilities: { drop: [ALL], add: {{ toJson . }} }
{{- end }}
