"""Workbooks as data files: each gives the result of the same table as CSV, or says why not."""

import datetime
import zipfile

import numpy as np
import openpyxl
from fitting import FittingTest

ROWS = [[t, float(np.exp(-0.1 * t))] for t in (0.25 * i for i in range(200))]
DECAY = {"x": {"x": -0.1}}
SHEET = "xl/worksheets/sheet1.xml"
INTEGRAL = "{inputs: [u], odes: {x: u}, simulation: {t_end: 2, dt: 1}}"


class WorkbookTest(FittingTest):
    def book(self, formats=(), hidden=(), **sheets):
        """Save the sheets, with those number formats in their first columns."""
        book = openpyxl.Workbook()
        book.remove(book.active)
        for title, rows in sheets.items():
            sheet = book.create_sheet(title)
            sheet.sheet_state = "hidden" if title in hidden else "visible"
            for row in rows:
                sheet.append(row)
            for column, code in zip(sheet.columns, formats):
                for cell in column:
                    cell.number_format = code
        book.save(self.folder / "book.xlsx")
        return "book.xlsx"

    def with_sheet(self, xml):
        """Save a workbook whose one sheet has that text."""
        with (
            zipfile.ZipFile(self.folder / self.book(Data=[])) as old,
            zipfile.ZipFile(self.folder / "odd.xlsx", "w", zipfile.ZIP_DEFLATED) as new,
        ):
            for name in old.namelist():
                new.writestr(name, xml if name == SHEET else old.read(name))
        return "odd.xlsx"

    def refusal(self, *arguments):
        return self.malkus("fit", *arguments, status=2).stderr

    def test_a_sheet_gives_the_result_of_its_csv(self):
        clean = self.fit(self.save(np.round(ROWS, 12), "t,x"))["equations"]
        rows = [[None, *row] for row in np.round(ROWS, 12).tolist()]
        rows[7].append('a "remark",\non two lines')
        top = [["Cooling, cup 3"], [], [None, "Time", "x", "Remark"], [None, "min", "K"]]
        self.assertEqual(self.fit(self.book(Data=top + rows))["equations"], clean)

    def test_dates_and_times_become_seconds(self):
        start = datetime.datetime(2024, 12, 31, 23, 59, 40)

        def after(t):
            return start + datetime.timedelta(seconds=t)

        for name, cells, formats in (
            ("both", lambda t: [after(t)], ["dd/mm/yy hh:mm"]),
            ("apart", lambda t: [after(t).date(), after(t).time()], ["mm-dd-yy", "h:mm:ss"]),
            ("stopwatch", lambda t: [(86_390 + t) / 86_400], ["[h]:mm:ss.00"]),
            ("a number with a unit", lambda t: [t], ['[Red]0.0" days";\\s0']),
        ):
            with self.subTest(name):
                header = ["Date", "Time", "x"][-len(formats) - 1 :]
                rows = [header, *([*cells(t), x] for t, x in ROWS)]
                self.assert_equations(self.fit(self.book(formats, Data=rows)), DECAY, 1e-6)

    def test_the_one_sheet_with_a_table_is_found(self):
        notes = [["Operator", "Ann"], ["Rate", 4], ["Gain", 2]]
        data = [["t", "x"], *ROWS]
        result = self.fit(self.book(hidden=["Old"], Notes=notes, Old=data, Data=data, Blank=[]))
        self.assert_equations(result, DECAY, 1e-6)
        self.assertIn('the sheet "Data"', result["notes"][0])

    def test_among_several_tables_one_must_be_chosen(self):
        book = self.book(Cold=[["t", "x"], *ROWS], Hot=[["t", "x"], *([t, x * x] for t, x in ROWS)])
        self.assertIn('"Cold", "Hot"; choose one with --sheet NAME', self.refusal(book))
        self.assert_equations(self.fit(book, "--sheet=hot"), {"x": {"x": -0.2}}, 1e-6)
        self.assertIn('no sheet "Warm"; it has "Cold", "Hot"', self.refusal(book, "--sheet=Warm"))

    def test_a_faulty_cell_is_named_by_its_row_and_column(self):
        for cell, cause in (("#DIV/0!", "#DIV/0!"), ("=B1*2", "a formula with no saved value")):
            book = self.book(Data=[[], ["t", "x"], *ROWS, [50, cell]])
            self.assertIn(f'book.xlsx:203:2: "{cause}"', self.refusal(book))

    def test_numbers_do_not_show_the_decimal_mark_of_text(self):
        def book(digits):
            rows = [[t, round(50 * x, 3)] for t, x in ROWS]
            rows[9][1] = f"{rows[9][1]:.{digits}f}".replace(".", ",")
            return self.book(Data=[["t", "x"], *rows])

        self.assertIn('book.xlsx:11:2: "39,926" is ambiguous', self.refusal(book(3)))
        self.assert_equations(self.fit(book(4)), DECAY, 1e-3)

    def test_cells_as_other_programs_write_them(self):
        def text(words):
            return f'<x:c t="inlineStr"><x:is><x:r><x:t>{words}</x:t></x:r></x:is></x:c>'

        rows = [text("t") + text("x")]
        rows += [f"{text(t)}<x:c><x:f>EXP(A1)</x:f><x:v>{x:.16E}</x:v></x:c>" for t, x in ROWS]
        xml = "\n".join(f"<x:row>{row}</x:row>" for row in rows)
        book = self.with_sheet(
            f'<x:worksheet xmlns:x="x"><x:sheetData>{xml}</x:sheetData></x:worksheet>'
        )
        self.assert_equations(self.fit(book), DECAY, 1e-6)

    def test_an_input_and_a_table_of_runs(self):
        model = self.write("m.yaml", INTEGRAL)
        book = self.book(Tap=[["t", "a", "b"], [0, 0, 5], [2, 2, 5]], Runs=[["u"], [1], [3]])
        rows = self.malkus("simulate", model, "--input", f"u={book}:b").stdout.split()
        self.assertEqual(rows[-1], "2,10")
        rows = self.malkus("sweep", model, "--runs", book, "--sheet=Runs").stdout.split()
        self.assertEqual([row.split(",")[-1] for row in rows[1:]], ["2", "6"])

    def test_what_unpacks_out_of_proportion_is_refused(self):
        far = '<row><c><v>1</v></c><c r="XFD1"><v>1</v></c></row>'
        for xml in ("<row/>" * 3_000_000, far * 10_000):
            self.assertIn("100 times its size", self.refusal(self.with_sheet(f"<a>{xml}</a>")))

    def test_a_size_that_the_archive_understates_does_not_get_past_the_limit(self):
        xml = "<a>" + "<row/>" * 3_000_000 + "</a>"
        path = self.folder / self.with_sheet(xml)
        small = (100).to_bytes(4, "little")
        path.write_bytes(path.read_bytes().replace(len(xml).to_bytes(4, "little"), small))
        self.assertRegex(self.refusal(path), "100 times its size|is damaged")

    def test_damage_is_named(self):
        for xml in (
            '<!DOCTYPE a [<!ENTITY b "c">]><a>&b;</a>',
            "<a>" * 100 + "</a>" * 100,
            "<a><row>",
            '<a><row r="2"/><row r="1"/></a>',
        ):
            self.assertIn("odd.xlsx: the workbook is damaged", self.refusal(self.with_sheet(xml)))
        path = self.folder / "odd.xlsx"
        path.write_bytes(path.read_bytes()[:1000])
        self.assertIn("cut short", self.refusal(path))
        np.savez(self.folder / "a.npz", x=ROWS)
        self.assertIn("such as .npz", self.refusal("a.npz"))
