{{- if or .Values.gateway.authorizedKeys .Values.agent.privateKey }}
{{- fail "gateway.authorizedKeys and agent.privateKey: each node makes its own key; put tokens from \"myrmex agent enroll\" into the Secret named by agent.joinSecret" }}
{{- end }}
{{- if .Values.agent.enabled }}
{{- $name := printf "%s-agent" .Release.Name }}
{{- $labels := include "myrmex.labels" (list . "agent") }}
{{- $settings := include "myrmex.agentSettings" . }}
{{- $onHost := .Values.agent.hostAccess }}
{{- $user := ternary 0 1000 $onHost }}
{{- $hasAppArmorField := semverCompare ">=1.30.0-0" .Capabilities.KubeVersion.Version }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ $name }}
  labels: {{- $labels | nindent 4 }}
data:
  settings.json: | {{- $settings | nindent 4 }}
---
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: {{ $name }}
  labels: {{- $labels | nindent 4 }}
spec:
  selector:
    matchLabels: {{- $labels | nindent 6 }}
  template:
    metadata:
      labels: {{- $labels | nindent 8 }}
      annotations:
        checksum/settings: {{ sha256sum $settings | quote }}
        {{- if and $onHost (not $hasAppArmorField) }}
        container.apparmor.security.beta.kubernetes.io/agent: unconfined
        {{- end }}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      imagePullSecrets: {{ toJson .Values.imagePullSecrets }}
      nodeSelector: {{ toJson .Values.agent.nodeSelector }}
      tolerations: {{ toJson .Values.agent.tolerations }}
      # Time for its undos.
      terminationGracePeriodSeconds: 300
      {{- if $onHost }}
      hostPID: true
      hostNetwork: true
      dnsPolicy: ClusterFirstWithHostNet
      {{- end }}
      securityContext:
        runAsUser: {{ $user }}
        runAsGroup: {{ $user }}
        seccompProfile: { type: RuntimeDefault }
      initContainers:
        # The kubelet makes a host's folder for root, and fsGroup does not apply to it.
        - name: own-state
          image: {{ .Values.agent.image | quote }}
          command: [chown, -hR, "{{ $user }}:{{ $user }}", /var/lib/myrmex]
          securityContext:
            runAsUser: 0
            {{- include "myrmex.confined" (list "CHOWN" "DAC_OVERRIDE") | nindent 12 }}
          volumeMounts:
            - { name: state, mountPath: /var/lib/myrmex }
        # Only this container sees the tokens. It fails, and is tried again, until there is one for its node.
        - name: join
          image: {{ .Values.agent.image | quote }}
          args: [join]
          env:
            - name: MYRMEX_AGENT_ID
              valueFrom: { fieldRef: { fieldPath: spec.nodeName } }
            - { name: MYRMEX_JOIN_TOKEN_FILE, value: "/etc/myrmex-join/$(MYRMEX_AGENT_ID)" }
          securityContext: {{- include "myrmex.confined" list | nindent 12 }}
          volumeMounts:
            - { name: state, mountPath: /var/lib/myrmex }
            - { name: join, mountPath: /etc/myrmex-join, readOnly: true }
      containers:
        - name: agent
          image: {{ .Values.agent.image | quote }}
          args: [agent]
          env:
            - { name: MYRMEX_SETTINGS, value: /etc/myrmex/settings.json }
            {{- if $onHost }}
            - { name: MYRMEX_OUTLIVE_OOM, value: "1" }
            {{- end }}
          {{- with .Values.agent.envSecret }}
          envFrom:
            - secretRef: { name: {{ quote . }} }
          {{- end }}
          resources: {{ include "myrmex.agentResources" . }}
          securityContext: {{- include "myrmex.confined" (ternary (list "KILL" "NET_ADMIN" "SYS_RESOURCE") list $onHost) | nindent 12 }}
            {{- if and $onHost $hasAppArmorField }}
            # The runtime's default profile lets a container signal only processes that have the same profile.
            appArmorProfile: { type: Unconfined }
            {{- end }}
          volumeMounts:
            - { name: state, mountPath: /var/lib/myrmex }
            - { name: settings, mountPath: /etc/myrmex, readOnly: true }
            - { name: tmp, mountPath: /tmp }
            {{- if $onHost }}
            - { name: faults, mountPath: /run/myrmex-chaos }
            {{- end }}
      volumes:
        # The node's key, log and leases outlive the pod.
        - name: state
          hostPath: { path: /var/lib/myrmex/{{ .Release.Namespace }}/{{ .Release.Name }}, type: DirectoryOrCreate }
        - { name: join, secret: { secretName: {{ .Values.agent.joinSecret | quote }}, optional: true } }
        - { name: settings, configMap: { name: {{ $name }} } }
        - { name: tmp, emptyDir: {} }
        {{- if $onHost }}
        # A fault on the node outlives the pod, so the record by which the next pod undoes it must too.
        - name: faults
          hostPath: { path: /run/myrmex-chaos, type: DirectoryOrCreate }
        {{- end }}
{{- end }}
