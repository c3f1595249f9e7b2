"""Corners of the model format's rules, each with its value."""

import json

from harness import CommandLineTest, table


class RulesTest(CommandLineTest):
    def run_model(self, model, *options, status=0):
        span = ("--t-end=1", "--dt=1")
        return self.malkus("simulate", "-", *span, *options, stdin=model, status=status)

    def row(self, number, model, *options):
        columns = table(self.run_model(model, *options).stdout)
        return [round(values[number], 9) for values in columns.values()][1:]

    def refusal(self, model, *options):
        return self.run_model(model, *options, status=2).stderr

    def test_run_resizes_an_array_whose_start_it_replaces(self):
        plain = "{odes: {x: 1}, initial: {x: [1, 2, 3]}}"
        self.assertEqual(self.row(1, plain, "--init=x=[4, 5]"), [5, 6])
        self.assertEqual(self.row(1, plain, "--init=x=7"), [8, 8, 8])
        copies = "{inputs: {N: 3}, children: {c: {replicate: N, " + plain[1:] + "}}"
        self.assertEqual(self.row(1, copies, "--set=N=2", "--init=c.x=[4, 5]"), [5, 6])
        self.assertEqual(self.row(1, copies, "--set=N=2", "--init=c.x=7"), [8, 8])
        self.assertIn("has 3 elements", self.refusal(copies, "--set=N=2"))
        self.assertIn("has 2 elements", self.refusal(copies, "--init=c.x=[4, 5]"))

    def test_one_number_replaces_an_array_input_and_check_warns(self):
        model = "{inputs: {k: [1, 2]}, odes: {x: sum(k)}}"
        self.assertEqual(self.row(1, model, "--set=k=5"), [5])
        self.assertEqual(self.row(1, model, "--set=k=[5, 5]"), [10])
        done = self.malkus("check", "-", "--set=k=5", stdin=model)
        self.assertIn("replaces the whole array k", done.stdout + done.stderr)

    def test_a_factor_of_zero_does_not_hide_what_is_undefined(self):
        for rate in (
            "0*log(-1)",
            "0*sqrt(0.5 - t)",
            "log(x - 1)*0",
            "(2 - 2)*(1/x)",
            "0*(x - 1)**0.5",
        ):
            with self.subTest(rate):
                self.run_model(f"odes:\n  x: 1 + {rate}", status=1)
        self.assertEqual(self.row(1, "odes: {x: 1 + 0*log(1 + x) + 0*sqrt(t)}"), [1])
        # A forcing that is switched off leaves the model autonomous.
        self.malkus("linearize", "-", stdin="odes: {x: 0*sin(t/2)**2 - x}")

    def test_starts_of_an_element_that_differ_at_one_depth_are_refused(self):
        array = """
            children: {a: {odes: {x: [0, 0]}}, b: {odes: {x: 0}}}
            variable_wires: [[[a.x, b.x], x]]
            initial: {"a.x[1]": 1, "b.x[1]": START}"""
        self.assertEqual(self.row(0, array.replace("START", "1")), [0, 1])
        array = array.replace("START", "2")
        self.assertIn("differs from that of a.x", self.refusal(array))
        self.assertEqual(self.row(0, array, "--init=x[1]=3"), [0, 3])
        self.assertIn("differs", self.refusal(array, "--init=x[1]=3", "--init=b.x[1]=4"))

    def test_with_picks_an_element_for_each_copy(self):
        model = """
            inputs: {w: [10, 20, 30]}
            children:
              a: {replicate: 3, with: {k: "w[index]"}, odes: {x: k}}
              b: {replicate: 4, with: {k: "a.x[mod(index + 1, 3)]"}, odes: {x: 2*k}}
              c: {replicate: 1, with: {k: "w[index + 2]"}, odes: {x: k}}"""
        self.assertEqual(self.row(1, model), [10, 20, 30, 20, 30, 10, 20, 30])
        self.assertIn("no element 2", self.refusal(model, "--set=w=[1, 2]"))

    def test_port_named_t_has_a_heading_of_its_own(self):
        self.assertEqual(self.run_model("{time: s, odes: {t: 2}}").stdout, "t,t_\n0,0\n1,2\n")
        both = "{time: s, odes: {t: 2, t_: 3}}"
        self.assertEqual(self.run_model(both, "--record=t_,t").stdout, "t,t_,t__\n0,0,0\n1,3,2\n")
        exported = self.malkus("export", "-", "--to=yaml", "--record=t", stdin=both).stdout
        self.assertEqual(self.run_model(exported).stdout, "t,t__\n0,0\n1,2\n")

    def test_psymple_wire_with_both_names_and_complex_parts(self):
        def part(name, kind, **data):
            return {"metadata": {"name": name, "type": kind}, "object_data": data}

        rate = "re(T + 1)*2**im(T + 1) - im(T - 3)**2"
        child = part("a", "vpo", assignments=[{"variable": "x", "expression": rate}])
        wire = {"output_name": "z", "child_ports": ["a.x"], "parent_port": "y"}
        model = part("m", "cpo", children=[child], variable_ports=["y"], variable_wires=[wire])
        self.assertEqual(self.row(1, json.dumps(model), "--record=y"), [1.5])

    def test_psymple_bounds_may_be_infinite(self):
        rate = "Piecewise((Max(-oo, Min(2, oo*(1 + x))), (x < oo) & (x > -oo)), (0, True))"
        data = {"assignments": [{"variable": "x", "expression": rate}]}
        model = {"metadata": {"name": "m", "type": "vpo"}, "object_data": data}
        self.assertEqual(self.row(1, json.dumps(model)), [2])

    def test_no_other_column_stands_in_for_an_empty_or_faulty_signal(self):
        for cells in (("", ""), ("on", "off")):
            self.write("u.csv", "t,u,other\n0,{},5\n1,{},5\n".format(*cells))
            self.assertIn("u holds", self.refusal("odes: {x: u}", "--input=u=u.csv"))

    def test_messages_name_the_cause(self):
        self.assertIn("no infinity", self.refusal("odes: {x: x < oo}"))
        self.assertIn("write 1/cosh(x)", self.refusal("odes: {x: sech(t)}"))
        self.assertIn('write "not"', self.refusal("odes:\n  x: !(t > 0) + 1"))
        self.assertIn("unit sign", self.refusal("{inputs: {\u00b5: 2}, odes: {x: \u03bc}}"))

    def test_wire_from_an_expression_points_to_with(self):
        for source in ("2", "0.5", "2*u", "c.x[0]"):
            message = self.refusal(f"""
                children: {{c: {{replicate: 2, odes: {{x: 1}}}}, a: {{odes: {{x: k}}}}}}
                directed_wires: [["{source}", a.k]]""")
            self.assertIn("under `with`", message)
            self.assertEqual(message.count("error:"), 1, message)

    def test_check_finds_a_span_that_runs_backwards(self):
        model = "odes: {x: 1}\nsimulation: {t_start: 5, t_end: 1}"
        message = self.malkus("check", "-", stdin=model, status=2).stderr
        self.assertIn(":2:33: error: t_end (1) is before t_start (5)", message)
