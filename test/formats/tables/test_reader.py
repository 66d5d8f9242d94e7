from decimal import Decimal

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bm_sensors.core.errors import InputError
from bm_sensors.formats.tables.reader import read_table


@pytest.fixture
def read(tmp_path):
    def read(text, encoding="utf-8"):
        (tmp_path / "t.csv").write_bytes(text.encode(encoding))
        return read_table(tmp_path / "t.csv")

    return read


@pytest.mark.parametrize(
    "text",
    [
        "t,x [m],y\n1,2.5,-3\n2,0.5,4e-1",
        "#t, x [m], y\r\n1, 2.5, -3,\r\n2, .5, 0.4,\r\n",
        "Run 7,,\n#t,x [m],y\n1,2.5,-3\n2,0.5,0.4",
        "t,x [m],y,remark\n1,2.5,-3,\n2,0.5,0.4,",
        "sep=;\nRun 7;;\n;;\nt;x [m];y\n1;2,5;\u22123\n;;\n2;0,5;4,0E-01\n",
        "# made by a logger\n# t x [m] y\n 1   2.5 -3  # first\n\n% pause\n 2   0.5 0.4\n",
        "2\nt\tx [m]\ty\ns\tm\tm\n1\t2,5\t-3\nt\tx [m]\ty\n2\t0,5\t0,4\t\n",
        '"t","x [m]","y",""\n"1","2,5","-3",""\n"2","0,5","0,4",""\n',
    ],
)
@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_every_spelling_gives_the_same_table(read, text, encoding):
    table = read(text, encoding)
    assert table.header.names[:3] == ("t", "x [m]", "y")
    assert table.read([0, 1, 2]).values.tolist() == [[1, 2.5, -3], [2, 0.5, 0.4]]


@pytest.mark.parametrize(
    "times",
    [
        ("1403636579.758555393", "1403636579.758555394"),
        ("1.403636579758555393e+09", "1.403636579758555394e+09"),
        ("2014-06-24 19:02:59.758555393", "2014-06-24T21:02:59.758555394+02:00"),
    ],
)
def test_times_keep_every_nanosecond(read, times):
    rows = read("\n".join(f"{time},7" for time in times)).read([1], clock=[0])
    assert rows.origin == [Decimal("1403636579.758555393")]
    assert rows.clock.tolist() == [[0], [1e-9]]


def test_only_the_columns_asked_for_need_numbers(read):
    assert read("t,frame,x\n1,imu,2\n3,imu,4").read([2, 0]).values.tolist() == [[2, 1], [4, 3]]


@pytest.mark.parametrize("end", ["30,0.1", "30,0.1,", "30,0.1,9.", "30,0.1,9.81e-", "3\n", "3\0\0"])
def test_a_cut_last_row_is_left_out_with_a_warning(read, end):
    rows = read("t,x,y\n" + "".join(f"{t},0.1,9.8123\n" for t in range(30)) + end).read([0, 2])
    assert rows.values.tolist() == [[t, 9.8123] for t in range(30)]
    [warning] = rows.warnings()
    assert "t.csv:32: the last row is not whole" in warning


def test_rows_without_values_are_counted(read):
    rows = read("t,x,y\n0,,\n1,2,3\n2,NaN,nan\n3,4,5").read([1, 2], clock=[0])
    assert (rows.values.tolist(), list(rows.lines)) == ([[2, 3], [4, 5]], [3, 5])
    [warning] = rows.warnings()
    assert warning.endswith("t.csv:2: rows left out for having no values, from this one on: 2")


def test_a_table_longer_than_a_block_keeps_its_rows_and_lines(read):
    text = "t;x (°)\n" + "".join(f"{t};{t},5\n" for t in range(4500))
    rows = read(text, "cp1252").read([1], clock=[0])
    assert (rows.values - rows.clock == 0.5).all()
    assert rows.lines[-1] == len(rows.values) + 1 == 4501


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "t.csv: holds no rows"),
        ("a,b\n", "holds no rows"),
        ("a,b,c\n1,2,3\n\n7,8\n4,5,6", "t.csv:4: this row has 2 values where the first, on line 2"),
        ("1,2\n4,5,6\n7,8,9", "t.csv:2: this row has 3 values"),
        ("a,b,c\n1,x,y\n4,5,6", r"t.csv:2: column 2 \(b\) should be a finite number, not 'x'"),
        ("a,b,c\n#DIV/0!,2,3\n4,5,6", r"t.csv:2: column 1 \(a\) should be a finite number"),
        ("1,2,3\n4,,6", "t.csv:2: column 2 is empty"),
        ("1 2 3\n4 nan 6", "t.csv:2: column 2 should be a finite"),
        ("1;2,5\n1.000;3,5", "t.csv:2: .* use one decimal mark"),
    ],
)
def test_faults_name_their_line(read, text, message):
    def read_all():
        table = read(text)
        table.read(range(table.header.width))

    with pytest.raises(InputError, match=message):
        read_all()


@settings(max_examples=40, derandomize=True, deadline=None)
@given(
    st.lists(st.tuples(*[st.floats(-1e30, 1e30)] * 3), min_size=1, max_size=4),
    st.sampled_from([",.", ";,", ";.", "\t,", " .", " ,"]),
)
def test_any_numbers_come_back_exactly(tmp_path_factory, rows, marks):
    path = tmp_path_factory.mktemp("table") / "t.txt"
    lines = [marks[0].join(repr(x).replace(".", marks[1]) for x in row) for row in rows]
    path.write_text("\n".join(lines))
    assert read_table(path).read([0, 1, 2]).values.tolist() == list(map(list, rows))
