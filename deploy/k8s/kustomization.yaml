# The service. It needs the Secrets that secrets.sh makes; see docs/operations.md.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: malkus
resources:
  - namespace.yaml
  - deployment.yaml
  - services.yaml
  - autoscaler.yaml
  - disruption-budget.yaml
  - network-policy.yaml
images:
  # Where you pushed the image, and its tag.
  - {name: malkus, newName: malkus, newTag: latest}
