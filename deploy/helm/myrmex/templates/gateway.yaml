{{- if .Values.gateway.enabled }}
{{- $name := printf "%s-gateway" .Release.Name }}
{{- $labels := include "myrmex.labels" (list . "gateway") }}
{{- $settings := include "myrmex.gatewaySettings" . }}
{{- $database := .Values.gateway.databaseSecret }}
{{- $isSeveral := gt (int .Values.gateway.replicas) 1 }}
{{- if and $isSeveral (not $database) }}
{{- fail "gateway.replicas: more than one gateway need PostgreSQL; set gateway.databaseSecret" }}
{{- end }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ $name }}
  labels: {{- $labels | nindent 4 }}
data:
  settings.json: | {{- $settings | nindent 4 }}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ $name }}
  labels: {{- $labels | nindent 4 }}
spec:
  type: {{ .Values.gateway.serviceType }}
  # A lone gateway with a full disk is not ready, but agents and halts must still reach it.
  publishNotReadyAddresses: {{ not $isSeveral }}
  selector: {{- $labels | nindent 4 }}
  ports:
    - { name: https, port: 8443, targetPort: https }
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: {{ $name }}
  labels: {{- $labels | nindent 4 }}
spec:
  replicas: {{ int .Values.gateway.replicas }}
  serviceName: {{ $name }}
  selector:
    matchLabels: {{- $labels | nindent 6 }}
  template:
    metadata:
      labels: {{- $labels | nindent 8 }}
      annotations:
        checksum/settings: {{ sha256sum $settings | quote }}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      imagePullSecrets: {{ toJson .Values.imagePullSecrets }}
      {{- if $database }}
      # SIGTERM makes it drain first.
      terminationGracePeriodSeconds: {{ dig "drain_seconds" 300 .Values.gateway.config | ceil | add 30 }}
      {{- end }}
      {{- if $isSeveral }}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {{- $labels | nindent 14 }}
      {{- end }}
      securityContext:
        runAsNonRoot: true
        runAsUser: 1000
        runAsGroup: 1000
        fsGroup: 1000
        # Otherwise each mount would open the keys to the group.
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: { type: RuntimeDefault }
      containers:
        - name: gateway
          image: {{ .Values.gateway.image | quote }}
          args: [gateway]
          env:
            - { name: MYRMEX_PUBLIC_URL, value: {{ include "myrmex.publicUrl" . | quote }} }
            - { name: MYRMEX_SETTINGS, value: /etc/myrmex/settings.json }
            {{- if $database }}
            - name: MYRMEX_DATABASE_URL
              valueFrom: { secretKeyRef: { name: {{ quote $database }}, key: url } }
            - name: MYRMEX_JOIN_SECRET
              valueFrom: { secretKeyRef: { name: {{ quote $database }}, key: join_secret } }
            - name: MYRMEX_GATEWAY_NAME
              valueFrom: { fieldRef: { fieldPath: metadata.name } }
            - name: MYRMEX_PEER_HOST
              valueFrom: { fieldRef: { fieldPath: status.podIP } }
            - { name: MYRMEX_FIRST_GATEWAY, value: {{ $name }}-0 }
            {{- end }}
          {{- with .Values.gateway.envSecret }}
          envFrom:
            - secretRef: { name: {{ quote . }} }
          {{- end }}
          ports:
            - { name: https, containerPort: 8443 }
          startupProbe:
            httpGet: { path: /healthz, port: https, scheme: HTTPS }
            periodSeconds: 2
            failureThreshold: 150
          readinessProbe:
            {{- if $isSeveral }}
            # If no pod were ready, as without the database, no halt would get through the Service.
            httpGet: { path: "/readyz?or_last=true", port: https, scheme: HTTPS }
            periodSeconds: 2
            failureThreshold: 2
            {{- else }}
            httpGet: { path: /readyz, port: https, scheme: HTTPS }
            {{- end }}
            timeoutSeconds: 5
          livenessProbe:
            httpGet: { path: /healthz, port: https, scheme: HTTPS }
            timeoutSeconds: 10
            failureThreshold: 6
          resources: {{ toJson .Values.gateway.resources }}
          securityContext: {{- include "myrmex.confined" list | nindent 12 }}
          volumeMounts:
            - { name: state, mountPath: /var/lib/myrmex }
            - { name: settings, mountPath: /etc/myrmex, readOnly: true }
            - { name: tmp, mountPath: /tmp }
            {{- if .Values.gateway.tlsSecret }}
            - { name: tls, mountPath: /etc/myrmex-tls, readOnly: true }
            {{- end }}
      volumes:
        - { name: settings, configMap: { name: {{ $name }} } }
        - { name: tmp, emptyDir: {} }
        {{- with .Values.gateway.tlsSecret }}
        # The mode is 0440.
        - { name: tls, secret: { secretName: {{ quote . }}, defaultMode: 288 } }
        {{- end }}
  volumeClaimTemplates:
    - metadata: { name: state }
      spec:
        accessModes: [ReadWriteOnce]
        {{- with .Values.gateway.storageClass }}
        storageClassName: {{ quote . }}
        {{- end }}
        resources:
          requests: { storage: {{ .Values.gateway.storage | quote }} }
{{- end }}
