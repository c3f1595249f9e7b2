# The server calls nobody, so it has no egress.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: malkus
spec:
  podSelector:
    matchLabels:
      app.kubernetes.io/name: malkus
      app.kubernetes.io/component: server
  policyTypes: [Ingress, Egress]
  ingress:
    # The API, from this namespace and from those labelled malkus-client=true.
    - from:
        - podSelector: {}
        - namespaceSelector:
            matchLabels: {malkus-client: "true"}
      ports: [{port: grpc}, {port: https}]
    # The metrics, which need no credentials. A node's probes pass any policy.
    - from:
        - namespaceSelector:
            matchLabels: {kubernetes.io/metadata.name: monitoring}
      ports: [{port: admin}]
