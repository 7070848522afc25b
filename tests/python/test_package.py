"""The package's functions, against the command."""

import io
import json
import os
import signal
import subprocess
import sys
import threading
import time

import pandas as pd
import pytest
import retrystorm as rs
from serving import retrystorm as command

pytestmark = pytest.mark.filterwarnings("ignore::retrystorm.ScenarioWarning")

BUCKET = {"workload": {"clients": 30}, "server": {"limit": {"r": {"burst": 20, "rate": "10/s"}}}, "trials": 3}


def test_a_run_gives_the_commands_result():
    flags = [
        "--policy=openai,paced",
        "--set=server.latency=20ms",
        "--vary=workload.clients=30,50",
        "--trials=4",
    ]
    result = rs.run(
        "herd",
        policies=["openai", "paced"],
        set={"server.latency": "20ms"},
        vary={"workload.clients": [30, 50]},
        trials=4,
    )
    assert result.to_dict() == json.loads(command("run", "herd", *flags, "--format=json").stdout)
    assert repr(result) == command("run", "herd", *flags).stdout


def test_a_scenario_is_a_dict_a_file_or_text(tmp_path):
    text = "trials = 3\nworkload.clients = 30\nserver.limit.r = { burst = 20, rate = '10/s' }"
    (tmp_path / "s.toml").write_text(text)
    for source in (BUCKET, tmp_path / "s.toml", text):
        assert rs.run(source, policies="paced").means("completion_s").loc["paced"].item() == 1
    assert (
        rs.run(limits="60/min", calls=500, policies="paced", trials=1).means("completion_s").iloc[0].item()
        == 440
    )


def test_varied_quantities_are_numbers_in_every_frame():
    vary = {
        "server.latency": ["500ms", "2s"],
        "server.limit.r.rate": "600/min,20/s",
        "server.error_rate": ["5%"],
    }
    result = rs.run(BUCKET, policies="paced", vary=vary)
    for frame in (result.summary(), result.trials(), result.timeline()):
        assert {key: set(frame[key]) for key in vary} == dict(
            zip(vary, [{0.5, 2}, {10, 20}, {0.05}], strict=True)
        )


def test_a_name_stays_as_it_is():
    names = ["=SUM(1)", "NA", "007", 'é "x"']
    result = rs.run(BUCKET | {"policy": {name: {"attempts": 1} for name in names}})
    assert list(result.means("lost").index) == names


def test_a_failed_requirement_is_data():
    result = rs.run(BUCKET, policies="no-jitter", require="rejected == 0")
    assert not result.passed
    assert "rejected == 0" in result.failures[0]


@pytest.mark.parametrize(
    ("key", "value"), [("server.latncy", "1s"), ("trials", -1), ("workload.clients", "many")]
)
def test_bad_input_raises_the_commands_message(key, value):
    with pytest.raises(rs.InputError) as caught:
        rs.run("herd", set={key: value})
    assert command("run", "herd", f"--set={key}={value}").stderr == f"error: {caught.value}\n"


def test_results_are_saved_loaded_and_merged(tmp_path):
    sweep = {"policies": "paced", "vary": {"workload.clients": range(30, 60, 10)}}
    whole = rs.run(BUCKET, **sweep)
    whole.save(tmp_path)
    pd.testing.assert_frame_equal(rs.load(tmp_path).trials(), whole.trials())
    assert rs.merge(rs.run(BUCKET, shard=f"{k}/2", **sweep) for k in (2, 1)).to_dict() == whole.to_dict()


def test_charts_and_reports_display_in_a_notebook():
    result = rs.run(BUCKET)
    chart = result.chart("comparison", title="Mine", theme="dark", policies=["paced"])
    assert "Mine" in chart._repr_svg_()
    assert chart.png().startswith(b"\x89PNG")
    assert "<iframe" in result.report()._repr_html_()
    assert "| paced" in result._repr_markdown_()
    with pytest.raises(rs.InputError, match="does not suit"):
        result.chart("heat-map")


def test_explain_trace_and_tune_agree_with_the_commands():
    assert repr(rs.explain("openai")) == command("explain", "openai").stdout
    traced = pd.read_csv(io.StringIO(command("trace", "--policy=openai", "--call=50", "--format=csv").stdout))
    assert list(rs.trace(policies="openai", call=50)["time_s"]) == pytest.approx(list(traced["time_s"]))
    flags = [
        "--policy=full-jitter",
        "--vary=policy.*.backoff.base=100ms..2s",
        "--candidates=10",
        "--trials=5",
    ]
    tuned = rs.tune(
        policies="full-jitter", vary={"policy.*.backoff.base": "100ms..2s"}, candidates=10, trials=5
    )
    assert tuned.to_dict() == json.loads(command("tune", *flags, "--format=json").stdout)


def test_other_threads_go_on_and_ctrl_c_stops_a_run():
    ticks = []

    def tick_and_interrupt():
        for _ in range(5):
            time.sleep(0.05)
            ticks.append(1)
        os.kill(os.getpid(), signal.SIGINT)

    threading.Thread(target=tick_and_interrupt).start()
    with pytest.raises(KeyboardInterrupt):
        # It would take hours.
        rs.run("herd", clients=100_000, trials=10_000, policies="full-jitter")
    assert len(ticks) == 5


def test_the_package_is_the_command_too():
    ran = subprocess.run(
        [sys.executable, "-m", "retrystorm", "run", "--trials=2", "--require=rejected==0"],
        capture_output=True,
        text=True,
        check=False,
    )
    assert (ran.returncode, ran.stdout) == (1, command("run", "--trials=2", "--require=rejected==0").stdout)
