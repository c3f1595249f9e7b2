"""Messages name the request's fields in the API, and flags on the command line."""

import base64
import re

import grpc
import stubs
from harness import DECAY, ROOT
from over_http import CHECK_MODEL, FIT, SIMULATE, HttpTest, source

SWEEP = "/malkus.v1.SimulationService/Sweep"
LINEARIZE = "/malkus.v1.ControlService/Linearize"
LQR = "/malkus.v1.ControlService/DesignLqr"
DISTILL = "/malkus.v1.IdentificationService/Distill"

OPEN = "{inputs: [u], odes: {x: u - x}, simulation: {t_end: 1}}"
PLANT = "{inputs: {u: 0}, odes: {x: u - x}, simulation: {t_end: 50}}"
STOPS = (
    "{inputs: {k: 1}, odes: {x: k}, events: [{when: x > 1, stop: true}], simulation: {t_end: 9}}"
)
CLOCKED = "t,k,x\n" + "".join(f"{i / 10},{i},{0.9**i}\n" for i in range(60))
# What a user might name a column or a file.
IMITATIONS = ("--set", "`options.t_end`", "<0123456789abcdeft_end:<0123456789abcdef", "é€😀")


def data(text, name="data.csv"):
    return {"data": [{"name": name, "file": base64.b64encode(text.encode()).decode()}]}


def stretches(holder):
    """Return the field, the value and the words of each mention in a message."""
    found = []
    for mention in holder.get("mentions", []):
        text = holder[mention["text"]]
        text = text if isinstance(text, str) else text[mention.get("index", 0)]
        words = text.encode()[mention.get("start", 0) : mention["end"]].decode()
        found.append((mention["field"], mention.get("value", ""), words))
    return found


def named(field, value=""):
    return (field, value, f"`{field}: {value}`" if value else f"`{field}`")


class ApiTest(HttpTest):
    def setUp(self):
        super().setUp()
        self.serve_http()

    def details(self, error):
        return {each["type"].split(".")[-1]: each["debug"] for each in error.get("details", [])}

    def named_by(self, error):
        return stretches(error | self.details(error).get("Mentions", {}))

    def test_an_error_names_the_path_in_its_own_request(self):
        set_x = {"overrides": {"set": [{"name": "x", "number": 1}]}}
        for path, request, fields in (
            (SIMULATE, source("{odes: {x: 1}}"), ["options.t_end"]),
            (DISTILL, source("{odes: {x: 1}}"), ["run.t_end"]),
            (SIMULATE, source(DECAY) | {"options": set_x}, ["options.overrides.init"]),
            (DISTILL, source(DECAY) | {"run": set_x}, ["run.overrides.init"]),
            (DISTILL, source(PLANT) | {"inputs": ["u"]}, ["inputs", "states"]),
            (
                FIT,
                data(CLOCKED) | {"options": {"ridge": 1}},
                ["options.ridge", "options.threshold"],
            ),
            (FIT, data(CLOCKED) | {"options": {"after": "NaN"}}, ["options.after"]),
            (SWEEP, source(DECAY) | {"after": 2}, ["after"]),
            (SWEEP, source(DECAY) | {"draws": 2}, ["draws"]),
            (LINEARIZE, source(PLANT) | {"inputs": ["x"]}, ["inputs"]),
            (LQR, source(PLANT) | {"inputs": ["u"], "r": {"rows": [{"values": [0]}]}}, ["r"]),
        ):
            with self.subTest(fields):
                error = self.call(path, request).error
                self.assertEqual(self.named_by(error), [named(each) for each in fields], error)

    def test_problems_name_fields_in_both_their_texts(self):
        checked = self.call(CHECK_MODEL, source(OPEN)).messages[0]
        (problem,) = checked["problems"]["problems"]
        self.assertEqual(stretches(problem), [named("overrides.set", "u=VALUE")] * 2)
        self.assertEqual([each["text"] for each in problem["mentions"]], ["message", "text"])

        (problem,) = self.details(self.call(SIMULATE, source(OPEN)).error)["Problems"]["problems"]
        self.assertEqual(stretches(problem), [named("options.overrides.set")] * 2)

    def test_results_name_fields(self):
        fit = self.call(FIT, data(CLOCKED)).messages[0]["result"]
        self.assertEqual(stretches(fit), [named("columns.time", "k"), named("columns.states")])

        vary = {"vary": [{"path": "k", "values": {"values": [1, 2]}}], "after": 5}
        messages = self.call(SWEEP, source(STOPS) | vary).messages
        failures = [run["failure"] for each in messages for run in each.get("results", [])]
        self.assertEqual([stretches(each) for each in failures], [[named("after")]] * 2)

    def test_users_text_is_never_a_mention(self):
        for text in IMITATIONS:
            error = self.call(FIT, data("a,b\n2,1\n1,2\n", text)).error
            self.assertTrue(error["message"].startswith(text), error)
            remedies = [named("columns.time", "NAME"), named("data.sample_time", "H")]
            self.assertEqual(self.named_by(error), remedies)

    def test_many_long_errors_fit_in_grpcs_metadata(self):
        channel = self.enterContext(
            grpc.insecure_channel(self.grpc, [("grpc.enable_http_proxy", 0)])
        )
        for length in (1, 30, 90):
            names = [f"{'ω' * length}{i}" for i in range(50)]
            model = f"inputs: [{', '.join(names)}]\nodes: {{x: {' + '.join(names)}}}"
            request = stubs.SimulateRequest(model={"text": {"file": {"content": model.encode()}}})
            with self.assertRaises(grpc.RpcError) as caught:
                list(stubs.Simulation(channel).Simulate(request))
            error = caught.exception
            self.assertEqual(error.code(), grpc.StatusCode.INVALID_ARGUMENT)
            trailer = dict(error.trailing_metadata())["grpc-status-details-bin"]
            found = stubs.mention_pb2.Mentions()
            self.assertTrue(
                stubs.errors_pb2.ErrorStatus.FromString(trailer).details[-1].Unpack(found)
            )
            words = [error.details().encode()[each.start : each.end] for each in found.mentions]
            self.assertEqual(
                words, [b"`options.overrides.set`"] * error.details().count("value with")
            )


class CommandLineNamesTest(HttpTest):
    def test_fields_become_flags(self):
        self.write("open.yaml", OPEN)
        self.write("decay.yaml", DECAY)
        self.write("endless.yaml", "{odes: {x: 1}}")
        self.write("clocked.csv", CLOCKED)
        for command, status, words in (
            ("simulate endless.yaml", 2, "the run has no end: give --t-end, or"),
            ("simulate open.yaml", 2, "or a value with --set\n"),
            ("check open.yaml", 0, "so a run needs --set u=VALUE\n"),
            ("sweep decay.yaml --vary x=1,2", 2, "start value with --vary-init, or"),
            ("fit clocked.csv", 0, "give --time k, and choose the states with --states\n"),
        ):
            done = self.malkus(*command.split(), status=status)
            self.assertIn(words, done.stdout + done.stderr)

    def test_users_text_stays(self):
        for text in IMITATIONS:
            name = self.write(f"a {text} .csv", "a,b\n2,1\n1,2\n")
            message = self.malkus("fit", name, status=2).stderr
            self.assertIn(name, message)
            self.assertTrue(message.endswith("give --time NAME or --sample-time H\n"), message)

    def test_the_servers_sources_name_no_flag_but_its_own(self):
        own = set(re.findall(r"--[a-z-]+", self.malkus("serve", "--help").stdout))
        hidden = {"--connection-fd", "--listener-fd", "--end-with-stdin"}
        hidden |= {"--compiler-process", "--sbml-process"}
        tokens = re.compile(r"""//.*|'(?:\\.|[^'\\\n])'|("(?:\\.|[^"\\\n])*")""")
        found = {
            (flag, path.name)
            for path in (ROOT / "server").rglob("*")
            if path.suffix in (".cc", ".h")
            for text in tokens.findall(path.read_text())
            for flag in re.findall(r"(?<!curl )--[a-z][a-z-]*", text)
        }
        self.assertIn(("--max-requests", "admission.cc"), found)
        self.assertEqual({each for each in found if each[0] not in own | hidden}, set())
