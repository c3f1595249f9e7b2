apiVersion: apps/v1
kind: Deployment
metadata:
  name: malkus
  labels: &labels
    app.kubernetes.io/name: malkus
    app.kubernetes.io/component: server
spec:
  # The autoscaler sets the number of replicas.
  selector:
    matchLabels: *labels
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  template:
    metadata:
      labels: *labels
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "8081"
    spec:
      # 5 s for the pod to leave the Services, 50 s to drain, and 5 s to spare.
      terminationGracePeriodSeconds: 60
      automountServiceAccountToken: false
      # Their variables would start with MALKUS_, as the server's settings do.
      enableServiceLinks: false
      # Generated code, and so the last bits of a result, depend on the CPU. Select one kind of node
      # if a spread sweep must be reproducible bit for bit.
      nodeSelector: {kubernetes.io/arch: amd64}
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector: {matchLabels: *labels}
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: server
          image: malkus
          imagePullPolicy: IfNotPresent
          env:
            - {name: MALKUS_TOKEN_FILE, value: /etc/malkus/token/token}
            - {name: MALKUS_TLS_CERT, value: /etc/malkus/tls/tls.crt}
            - {name: MALKUS_TLS_KEY, value: /etc/malkus/tls/tls.key}
            - {name: MALKUS_DRAIN_SECONDS, value: "50"}
            - {name: MALKUS_LOG_FORMAT, value: json}
          ports:
            - {name: grpc, containerPort: 50051}
            - {name: https, containerPort: 8080}
            - {name: admin, containerPort: 8081}
          # The server sizes its workers, memory budget and cache from the limits.
          resources:
            requests: {cpu: "2", memory: 2Gi}
            limits: {cpu: "2", memory: 2Gi}
          startupProbe:
            httpGet: {path: /healthz, port: admin}
            periodSeconds: 1
            failureThreshold: 60
          readinessProbe:
            httpGet: {path: /healthz, port: admin}
            periodSeconds: 5
            timeoutSeconds: 3
            failureThreshold: 2
          # A draining server answers 503, so this must take longer to fail than a drain.
          livenessProbe:
            httpGet: {path: /healthz, port: admin}
            periodSeconds: 15
            timeoutSeconds: 5
            failureThreshold: 5
          lifecycle:
            # Requests still arrive until every node knows that the pod is ending.
            preStop:
              exec: {command: [sleep, "5"]}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          terminationMessagePolicy: FallbackToLogsOnError
          volumeMounts:
            - {name: token, mountPath: /etc/malkus/token, readOnly: true}
            - {name: tls, mountPath: /etc/malkus/tls, readOnly: true}
      volumes:
        - name: token
          secret: {secretName: malkus-token, defaultMode: 0440}
        - name: tls
          secret: {secretName: malkus-tls, defaultMode: 0440}
