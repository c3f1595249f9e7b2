"""deploy/k8s: admitted by a real API server, which schedules nothing, and run by Podman."""

import base64
import json
import os
import secrets
import subprocess
from pathlib import Path
from typing import Any

import yaml
from containers import CONFINED, ContainerTest, Done, await_health, get, inspect, log_of, run
from harness import ROOT, wait_until

SERVICE = ROOT / "deploy/k8s"
SWEEP = SERVICE / "sweep"
Object = dict[str, Any]


def objects(folder: Path, kind: str) -> list[Object]:
    rendered = yaml.safe_load_all(run("kubectl", "kustomize", folder).stdout)
    return [each for each in rendered if each["kind"] == kind]


class AdmissionTest(ContainerTest):
    def background(self, name: str, *flags: str) -> None:
        with open(self.folder / f"{name}.log", "w") as log:
            command = ["setpriv", "--pdeathsig=KILL", name, *flags]
            process = subprocess.Popen(command, cwd=self.folder, stdout=log, stderr=log)
        self.addCleanup(process.wait)
        self.addCleanup(process.kill)

    def kubectl(self, *arguments: object, **options: Any) -> Done:
        return run("kubectl", *arguments, env=self.env, **options)

    def start_api_server(self) -> None:
        token = secrets.token_hex(16)
        self.write("tokens.csv", f"{token},admin,1,system:masters\n")
        run("openssl", "genrsa", "-out", self.folder / "accounts.key", 2048)
        self.background("etcd", "--data-dir=etcd", "--unsafe-no-fsync")
        self.background(
            "kube-apiserver",
            "--etcd-servers=http://127.0.0.1:2379",
            "--bind-address=127.0.0.1",
            "--advertise-address=127.0.0.1",
            "--endpoint-reconciler-type=none",
            "--cert-dir=.",
            "--token-auth-file=tokens.csv",
            "--authorization-mode=RBAC",
            "--service-cluster-ip-range=10.96.0.0/24",
            "--service-account-issuer=test",
            "--service-account-key-file=accounts.key",
            "--service-account-signing-key-file=accounts.key",
        )
        cluster = {"server": "https://127.0.0.1:6443", "certificate-authority": "apiserver.crt"}
        config = {
            "clusters": [{"name": "test", "cluster": cluster}],
            "users": [{"name": "test", "user": {"token": token}}],
            "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
            "current-context": "test",
        }
        self.env["KUBECONFIG"] = str(self.folder / self.write("kubeconfig", json.dumps(config)))
        wait_until(lambda: self.kubectl("get", "--raw=/readyz", status=None).stdout == "ok")

    def test_the_manifests_are_admitted(self) -> None:
        self.start_api_server()
        # A dry run makes no namespace, and no controller is there to make its account.
        self.kubectl("apply", "-f", SERVICE / "namespace.yaml")
        self.kubectl("create", "serviceaccount", "default", "--namespace=malkus")
        dry_run = ["apply", "--dry-run=server", "--validate=strict", "--warnings-as-errors"]

        for folder, kind in ((SERVICE, "Deployment"), (SWEEP, "Job")):
            self.kubectl(*dry_run, "-k", folder)
            # Pod Security only warns of a template. It is the pod that it would refuse.
            (workload,) = objects(folder, kind)
            spec = workload["spec"]["template"]["spec"]
            pod = {
                "apiVersion": "v1",
                "kind": "Pod",
                "metadata": workload["metadata"],
                "spec": spec,
            }
            self.kubectl(*dry_run, "-f-", input=json.dumps(pod))

            del spec["containers"][0]["securityContext"]["capabilities"]
            for breach in (pod, workload):
                refusal = self.kubectl(*dry_run, "-f-", input=json.dumps(breach), status=1)
                self.assertIn('PodSecurity "restricted', refusal.stderr)

        self.shell(self.manual("Kubernetes")[0] + self.manual("A sweep as a Job")[0])
        stored = self.kubectl(
            "get", "secrets,jobs,deployments", "-n", "malkus", "-o", "name"
        ).stdout
        self.assertEqual(len(stored.split()), 4, stored)


class PodTest(ContainerTest):
    def podman_arguments(self, pod: Object, contents: dict[str, dict[str, bytes]]) -> list[str]:
        """Return `podman run`'s arguments for a pod. `contents` has its Secrets and ConfigMaps."""
        (container,) = pod["containers"]
        context, limits = pod["securityContext"], container["resources"]["limits"]
        arguments = [
            *CONFINED,
            f"--user={context['runAsUser']}:{context['runAsGroup']}",
            f"--cpus={min(int(limits['cpu']), os.cpu_count() or 1)}",
            f"--memory={limits['memory'].removesuffix('i')}",
            *(f"--env={each['name']}={each['value']}" for each in container["env"]),
        ]
        for volume in pod["volumes"]:
            folder = self.folder / volume["name"]
            folder.mkdir()
            folder.chmod(0o2770)
            os.chown(folder, 0, context["fsGroup"])
            if source := volume.get("secret") or volume.get("configMap"):
                for name, data in contents[source.get("secretName") or source["name"]].items():
                    (folder / name).write_bytes(data)
                    (folder / name).chmod(source.get("defaultMode", 0o644))
        for mount in container["volumeMounts"]:
            access = "ro" if mount.get("readOnly") else "rw"
            arguments.append(
                f"--volume={self.folder / mount['name']}:{mount['mountPath']}:{access}"
            )
        if "command" in container:
            arguments.append(f"--entrypoint={json.dumps(container['command'])}")
        return [*arguments, container["image"], *container.get("args", [])]

    def test_the_selectors_find_the_pods(self) -> None:
        (deployment,) = objects(SERVICE, "Deployment")
        template = deployment["spec"]["template"]
        labels = template["metadata"]["labels"]
        ports = {port["name"] for port in template["spec"]["containers"][0]["ports"]}
        for service in objects(SERVICE, "Service"):
            self.assertEqual(service["spec"]["selector"], labels)
            self.assertLessEqual({port["targetPort"] for port in service["spec"]["ports"]}, ports)
        (budget,) = objects(SERVICE, "PodDisruptionBudget")
        self.assertEqual(budget["spec"]["selector"]["matchLabels"], labels)
        (policy,) = objects(SERVICE, "NetworkPolicy")
        self.assertEqual(policy["spec"]["podSelector"]["matchLabels"], labels)
        self.assertEqual(
            {p["port"] for rule in policy["spec"]["ingress"] for p in rule["ports"]}, ports
        )

    def test_the_drain_fits_the_grace_period(self) -> None:
        pod = objects(SERVICE, "Deployment")[0]["spec"]["template"]["spec"]
        (server,) = pod["containers"]
        drain = int({each["name"]: each["value"] for each in server["env"]}["MALKUS_DRAIN_SECONDS"])
        pause = int(server["lifecycle"]["preStop"]["exec"]["command"][1])
        self.assertLess(pause + drain, pod["terminationGracePeriodSeconds"])
        liveness = server["livenessProbe"]
        self.assertLess(drain, liveness["periodSeconds"] * (liveness["failureThreshold"] - 1))

    def test_the_servers_take_their_secrets(self) -> None:
        printed = run(SERVICE / "secrets.sh", self.folder / "secrets").stdout
        self.assertEqual(run(SERVICE / "secrets.sh", self.folder / "secrets").stdout, printed)
        contents = {
            each["metadata"]["name"]: {k: base64.b64decode(v) for k, v in each["data"].items()}
            for each in yaml.safe_load_all(printed)
        }
        pod = objects(SERVICE, "Deployment")[0]["spec"]["template"]["spec"]
        arguments = self.podman_arguments(pod, contents)
        (server,) = pod["containers"]
        ports = {port["name"]: port["containerPort"] for port in server["ports"]}

        # Podman's DNS stands in for the headless Service.
        name = "malkus-headless.malkus.svc"
        run("podman", "network", "create", "pods")
        for each in ("a", "b"):
            options = [f"--name={each}", "--network=pods", f"--network-alias={name}"]
            run("podman", "run", "-d", *options, *arguments)
            await_health(each)
        address = inspect("a")["NetworkSettings"]["Networks"]["pods"]["IPAddress"]
        for probe in ("startupProbe", "readinessProbe", "livenessProbe"):
            request = server[probe]["httpGet"]
            get(f"http://{address}:{ports[request['port']]}{request['path']}")
        run("podman", "exec", "a", server["lifecycle"]["preStop"]["exec"]["command"][0], "0")

        client = ["podman", "run", "--rm", "--network=pods", f"--volume={self.folder}/tls:/tls:ro"]
        sweep = ["--entrypoint=malkus", "malkus", "sweep", "lorenz", "--vary=rho=20:30:2000"]
        sweep += [f"--server=dns:///{name}:{ports['grpc']}", "--tls-ca=/tls/tls.crt"]
        self.assertIn("token", run(*client, *sweep, status=3).stderr)
        token = f"--env=MALKUS_TOKEN={self.read('secrets/token')}"
        self.assertEqual(run(*client, token, *sweep).stdout.count(",ok,"), 2000)
        for each in ("a", "b"):
            calls = [json.loads(line) for line in log_of(each).splitlines()]
            self.assertGreater(sum(call.get("solve_seconds", 0) for call in calls), 0)

    def test_the_shards_make_the_whole_sweep(self) -> None:
        (job,) = objects(SWEEP, "Job")
        (model,) = objects(SWEEP, "ConfigMap")
        pod = job["spec"]["template"]["spec"]
        files = {name: text.encode() for name, text in model["data"].items()}
        arguments = self.podman_arguments(pod, {model["metadata"]["name"]: files})
        for index in range(job["spec"]["completions"]):
            expanded = [word.replace("$(JOB_COMPLETION_INDEX)", str(index)) for word in arguments]
            run("podman", "run", "--rm", "--network=none", *expanded)
        self.shell("cd results\n" + self.manual("A sweep as a Job")[1])

        flags = pod["containers"][0]["args"][2:]
        whole = self.malkus("sweep", SWEEP / "model.yaml", *(f for f in flags if "$(" not in f))
        self.assertGreater(whole.stdout.count(",ok,"), 1000)
        self.assertTrue(self.read("results/runs.csv") == whole.stdout)
