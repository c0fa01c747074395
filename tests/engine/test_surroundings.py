"""Containers, log files, and JAX as it may be set up or become."""

import gc
import io

import jax
import plain
import pytest

import kamin as km
from kamin.engine import kernels, xla
from kamin.engine.tracing import Traced
from kamin.parallel import progress, threads


@pytest.mark.parametrize(
    ("files", "cores"),
    [
        ({"cpu.max": "150000 100000\n"}, 2),
        ({"cpu.max": "50000 100000\n"}, 1),
        ({"cpu.max": "max 100000\n"}, None),
        ({"cpu/cpu.cfs_quota_us": "300000\n", "cpu/cpu.cfs_period_us": "100000\n"}, 3),
        ({"cpu/cpu.cfs_quota_us": "-1\n", "cpu/cpu.cfs_period_us": "100000\n"}, None),
        ({}, None),
    ],
)
def test_a_containers_quota_limits_the_threads(files, cores, write, tmp_path, monkeypatch):
    for name, text in files.items():
        write(text, name)
    monkeypatch.delenv("KAMIN_THREADS", raising=False)
    monkeypatch.setattr(threads, "CGROUP", tmp_path)
    monkeypatch.setattr("os.sched_getaffinity", lambda _: range(64), raising=False)
    assert threads.thread_count() == (cores or 64)


def test_progress_in_a_log_file_is_whole_lines(monkeypatch):
    monkeypatch.setattr("sys.stderr", log := io.StringIO())
    with progress.progress_bar("Fitting", 4) as bar:
        for _ in range(2):
            bar.start_t -= 10
            bar.last_print_t -= 10
            bar.update()
    lines = log.getvalue().split("\n")
    assert [line.partition(",")[0] for line in lines] == ["Fitting  25%", "Fitting  50%", ""]
    assert "\r" not in log.getvalue()


def test_an_option_that_xla_does_not_know_is_dropped(monkeypatch, tmp_path):
    usual = km.replay("delta", plain.study())
    monkeypatch.setitem(xla.OPTIONS, "xla_cpu_option_of_the_past", True)
    monkeypatch.setenv("KAMIN_CACHE", str(tmp_path))
    monkeypatch.setattr(kernels, "_in_memory", {})
    assert list(km.replay("delta", plain.study())["log_lik"]) == pytest.approx(usual["log_lik"])
    assert [kernel.route for kernel in kernels._in_memory.values()] == [xla.Route.PLAIN]


def test_mazes_run_where_jax_has_no_cpu(monkeypatch):
    usual, devices = km.simulate("q_learning", "maze", seed=1), jax.devices

    def without_cpu(backend=None):
        if backend == "cpu":
            raise RuntimeError("Unknown backend cpu")
        return devices()

    monkeypatch.setattr(jax, "devices", without_cpu)
    assert km.simulate("q_learning", "maze", seed=1)["choice"].equals(usual["choice"])


def test_checks_leave_no_traces_behind():
    fit = km.fit("delta", km.simulate("delta", "reversal", subjects=2, trials=30, seed=1))
    counts = []
    for _ in range(2):
        km.check(fit, replicates=20)
        gc.collect()
        counts.append(sum(type(item) is Traced for item in gc.get_objects()))
    assert counts[0] == counts[1]
