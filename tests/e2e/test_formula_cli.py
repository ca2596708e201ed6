"""`weir formula`, which needs no cluster."""

import subprocess

import pytest

from harness import REPOSITORY, binary

REST = "$TargetLowPriorityNodes=0;$NodeDeallocationOption=taskcompletion"


def run(text, *flags, file="-"):
    return subprocess.run(
        [binary(), "formula", "-f", file, *flags],
        input=text,
        capture_output=True,
        encoding="utf-8",
        timeout=60,
        check=False,
    )


@pytest.mark.parametrize(("encoding", "newline"), [("utf-8", "\n"), ("utf-8-sig", "\r\n")])
def test_the_manuals_example_prints_what_the_manual_says(tmp_path, encoding, newline):
    blocks = (REPOSITORY / "docs/formulas.md").read_text().split("```")
    _, command, printed = blocks[3].splitlines()
    file = tmp_path / "cores.txt"
    file.write_text(blocks[1], encoding=encoding, newline=newline)
    done = run("", *command.split()[-2:], file=file)
    assert (done.returncode, done.stdout, done.stderr) == (0, printed + "\n", "")


def test_flags_give_samples_targets_and_the_time():
    done = run(
        "$TargetDedicatedNodes = $TargetDedicatedNodes + 1;"
        "a = $CPUPercent.GetSample(2 * TimeInterval_Minute);"
        "b = $CPUPercent.HistoryBeginTime()",
        *("--metric", "$CPUPercent=9, 0.5,-,2,3"),
        *("--metric", "TargetDedicatedNodes=4"),
        *("--at", "2027-01-15T09:00:10+01:00"),
    )
    assert done.stdout == f"$TargetDedicatedNodes=5;{REST};a=[0.5,2,3];b=2027-01-15T07:58:10.000Z\n"


def test_an_error_shows_its_line_with_a_caret():
    done = run("a = 1;\r\n\tb =\u00a0$ActiveTasks.GetSample(TimeInterval_Hour);\r\nc = 2")
    assert (done.returncode, done.stdout) == (1, "")
    assert done.stderr.splitlines() == [
        "weir: Line 2, Col 28: Insufficient data from data set: "
        "$ActiveTasks wanted 70%, received 0% (InsufficientSampleData)",
        "   b =\u00a0$ActiveTasks.GetSample(TimeInterval_Hour);",
        " " * 29 + "^",
    ]


def test_a_long_line_is_shown_around_the_error():
    _, line, caret = run("a = " + "1 + " * 500 + "1 / 0" + " + 1" * 500).stderr.splitlines()
    assert len(line) < 150
    assert line[caret.index("^")] == "/"


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--metric", "PendingTask=1"], 'the nearest is "$PendingTasks"'),
        (["--metric", "=1"], "a shell would expand"),
        (["--metric", "PendingTasks=1,,2"], "a value is empty"),
        (["--metric", "PendingTasks=1;2"], '"1;2" is not a number'),
        (["--metric", "PendingTasks=1" + ",1" * 720], "at most 720 samples"),
        (["--metric", "QueueLength=1", "--metric", "QueueLength=2"], "given twice"),
        (["--metric", "TargetDedicated=1,2"], "one whole number"),
        (["--at", "01/02/2027"], '--at: "01/02/2027" is not a time'),
    ],
)
def test_a_bad_flag_is_named(flags, cause):
    done = run("a = 1", *flags)
    assert (done.returncode, done.stdout) == (1, "")
    assert cause in done.stderr


def test_input_that_is_missing_or_too_long_is_refused(tmp_path):
    assert "No such file" in run("", file=tmp_path / "absent").stderr
    assert "longer than 8192 bytes" in run("a = 1" + " " * 9000).stderr
