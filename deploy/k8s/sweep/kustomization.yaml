# One sweep, as a batch job. It needs the namespace, and nothing else of the service.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: malkus
resources:
  - job.yaml
  - results.yaml
  - network-policy.yaml
configMapGenerator:
  # List the files that the model imports too.
  - {name: malkus-sweep-model, files: [model.yaml]}
images:
  # Where you pushed the image, and its tag.
  - {name: malkus, newName: malkus, newTag: latest}
