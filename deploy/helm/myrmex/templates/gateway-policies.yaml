{{- if .Values.gateway.enabled }}
{{- $name := printf "%s-gateway" .Release.Name }}
{{- $labels := include "myrmex.labels" (list . "gateway") }}
{{- if gt (int .Values.gateway.replicas) 1 }}
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: {{ $name }}
  labels: {{- $labels | nindent 4 }}
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {{- $labels | nindent 6 }}
{{- end }}
{{- $policy := .Values.gateway.networkPolicy }}
{{- if $policy.enabled }}
{{- if and .Values.gateway.databaseSecret (not $policy.database) }}
{{- fail "gateway.networkPolicy.database: say where PostgreSQL is, or the gateways could not reach it" }}
{{- end }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: {{ $name }}
  labels: {{- $labels | nindent 4 }}
spec:
  podSelector:
    matchLabels: {{- $labels | nindent 6 }}
  policyTypes: [Ingress, Egress]
  ingress:
    - from:
        - podSelector:
            matchLabels: {{- $labels | nindent 14 }}
      ports: [{ port: 8443 }]
    - from: {{ toJson $policy.clients }}
      ports: [{ port: 8443 }]
  egress:
    - to:
        - podSelector:
            matchLabels: {{- $labels | nindent 14 }}
      ports: [{ port: 8443 }]
    - ports: [{ port: 53, protocol: UDP }, { port: 53, protocol: TCP }]
    {{- with $policy.database }}
    - to: {{ toJson . }}
      ports: [{ port: {{ int $policy.databasePort }} }]
    {{- end }}
    {{- range $policy.egress }}
    - {{ toJson . }}
    {{- end }}
{{- end }}
{{- end }}
