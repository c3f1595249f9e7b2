# Pods on several nodes write here, so it needs a storage class that has ReadWriteMany.
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: malkus-sweep-results
spec:
  accessModes: [ReadWriteMany]
  resources:
    requests: {storage: 1Gi}
