# A shard needs no network.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: malkus-sweep
spec:
  podSelector:
    matchLabels:
      app.kubernetes.io/name: malkus
      app.kubernetes.io/component: sweep
  policyTypes: [Ingress, Egress]
