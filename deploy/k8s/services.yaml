# One address, which takes each connection to one pod: for the dashboard, curl and an Ingress.
apiVersion: v1
kind: Service
metadata:
  name: malkus
  labels: &labels
    app.kubernetes.io/name: malkus
    app.kubernetes.io/component: server
spec:
  selector: *labels
  ports:
    - {name: grpc, port: 50051, targetPort: grpc}
    - {name: https, port: 8080, targetPort: https, appProtocol: https}
---
# An address for each ready pod. gRPC keeps one connection for all its calls, so only a client that
# knows them all can balance: dns:///malkus-headless.malkus.svc:50051
apiVersion: v1
kind: Service
metadata:
  name: malkus-headless
  labels: &labels
    app.kubernetes.io/name: malkus
    app.kubernetes.io/component: server
spec:
  clusterIP: None
  selector: *labels
  ports:
    - {name: grpc, port: 50051, targetPort: grpc}
    - {name: admin, port: 8081, targetPort: admin}
