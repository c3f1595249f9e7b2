apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: malkus
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: malkus}
  minReplicas: 2
  maxReplicas: 10
  metrics:
    - type: Resource
      resource:
        name: cpu
        target: {type: Utilization, averageUtilization: 70}
  behavior:
    # A pod that goes takes its cache with it, and ends the runs that outlast its drain.
    scaleDown:
      stabilizationWindowSeconds: 600
      policies:
        - {type: Pods, value: 1, periodSeconds: 120}
