apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: malkus
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      app.kubernetes.io/name: malkus
      app.kubernetes.io/component: server
