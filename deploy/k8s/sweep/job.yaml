# Each pod does one shard of the sweep on a private server, and writes /results/shard-INDEX.csv.
# That file appears only when it is complete, so a pod can be run again.
apiVersion: batch/v1
kind: Job
metadata:
  name: malkus-sweep
  labels: &labels
    app.kubernetes.io/name: malkus
    app.kubernetes.io/component: sweep
spec:
  completionMode: Indexed
  completions: 8 # The N of --shard, below.
  parallelism: 4
  backoffLimit: 8
  podFailurePolicy:
    rules:
      # An eviction is not a failure, and bad flags or a bad model (status 2) would fail again.
      - action: Ignore
        onPodConditions: [{type: DisruptionTarget, status: "True"}]
      - action: FailJob
        onExitCodes: {containerName: sweep, operator: In, values: [2]}
  template:
    metadata:
      labels: *labels
    spec:
      restartPolicy: Never
      automountServiceAccountToken: false
      enableServiceLinks: false
      nodeSelector: {kubernetes.io/arch: amd64}
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: sweep
          image: malkus
          imagePullPolicy: IfNotPresent
          command: [malkus]
          args:
            - sweep
            - /model/model.yaml
            - --vary=drive=0.9:1.5:2000
            - --record=speed
            - --reduce=mean,std
            - --after=100
            - --shard=$(JOB_COMPLETION_INDEX)/8
            - --output=/results/shard-$(JOB_COMPLETION_INDEX).csv
          env:
            # The default of an hour is meant for a shared server.
            - {name: MALKUS_MAX_COMPUTE_SECONDS, value: "1000000"}
          resources:
            requests: {cpu: "2", memory: 1Gi}
            limits: {cpu: "2", memory: 1Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          terminationMessagePolicy: FallbackToLogsOnError
          volumeMounts:
            - {name: model, mountPath: /model, readOnly: true}
            - {name: results, mountPath: /results}
      volumes:
        - name: model
          configMap: {name: malkus-sweep-model}
        - name: results
          persistentVolumeClaim: {claimName: malkus-sweep-results}
