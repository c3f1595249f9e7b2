# The sweep of ../sweep, with an NVIDIA GPU for each pod. The cluster needs NVIDIA's device plugin,
# which also puts the driver into the container.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - ../sweep
patches:
  - target: {kind: Job, name: malkus-sweep}
    patch: |-
      - {op: add, path: /spec/template/spec/containers/0/args/-, value: --device=gpu}
      - op: add
        path: /spec/template/spec/containers/0/env/-
        value: {name: NVIDIA_DRIVER_CAPABILITIES, value: compute}
      - op: replace
        path: /spec/template/spec/containers/0/resources
        # The driver takes memory of its own.
        value:
          requests: {cpu: "2", memory: 2Gi}
          limits: {cpu: "2", memory: 2Gi, nvidia.com/gpu: 1}
      - op: add
        path: /spec/template/spec/tolerations
        value: [{key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}]
