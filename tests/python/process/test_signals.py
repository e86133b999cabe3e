"""Ctrl-C, signal handlers, forks and the end of the process, each in the middle of a call."""

import pytest

import onnx_tools
from child import check_script


@pytest.fixture
def model_path(tmp_path):
    text = "(float[n, m] x) => (float[1, 1] y) { y = ReduceLogSumExp(x) }"
    path = tmp_path / "model.onnx"
    path.write_bytes(onnx_tools.parse(text).SerializeToString())
    return path


@pytest.mark.parametrize("threads", [1, 3])
def test_ctrl_c_ends_any_long_call(threads, model_path):
    script = """
    tenfold.set_num_threads(int(sys.argv[1]))
    model = tenfold.load(sys.argv[2])
    for call in [
        lambda: tenfold.sum(ENDLESS),
        lambda: tenfold.logsumexp(ENDLESS, 0),
        lambda: tenfold.argmax(ENDLESS),
        lambda: tenfold.mean_var(ENDLESS, where=ENDLESS[0] > 0),
        lambda: tenfold.vecdot(ENDLESS, ENDLESS, None),
        lambda: tenfold.average(ENDLESS, 0, ENDLESS),
        lambda: model.run({"x": ENDLESS}),
    ]:
        assert is_interrupted(call)
        assert tenfold.sum(ENDLESS[:64]) == 2**22

    out = np.zeros((2**14, 2**16), np.float16)
    x = np.broadcast_to(np.float16(1), out.shape)
    assert is_interrupted(lambda: tenfold.rms_norm(x, out=out))
    assert not out[:, 0].all()
    """
    check_script(script, threads, model_path)


def test_a_handler_that_does_not_raise_lets_the_call_go_on_and_may_call_tenfold():
    check_script("""
    class Enough(Exception):
        pass

    tenfold.set_num_threads(3)
    x, seen = np.arange(2.0**20), []

    def handler(*_):
        seen.append((tenfold.sum(x), tenfold.max(x[:9]), tenfold.softmax(x)[-1] > 0.5))
        if len(seen) == 4:
            raise Enough
        after(0.01, handler)

    after(0.05, handler)
    try:
        tenfold.var(ENDLESS)
    except Enough:
        assert seen == [(x.sum(), 8, True)] * 4
    assert len(seen) == 4

    long = np.broadcast_to(x, (500, x.size))
    expected = tenfold.var(long, 0), tenfold.logsumexp(long)
    after(0.01, lambda *_: tenfold.var(x[:99_999].reshape(-1, 3), 0), every=0.05)
    assert (tenfold.var(long, 0) == expected[0]).all() and tenfold.logsumexp(long) == expected[1]
    after(0)
    """)


def test_an_interrupted_update_or_merge_changes_nothing():
    check_script("""
    def check(accumulator, change):
        before = accumulator.to_bytes()
        assert is_interrupted(change, 0.001)
        assert accumulator.to_bytes() == before

    total = tenfold.Accumulator("sum").update(ENDLESS[:2])
    check(total, lambda: total.update(ENDLESS))

    # The signal comes too late for the engine to see it, as its work ends.
    class Late:
        def __init__(self, name):
            self.method = getattr(tenfold._core.Accumulator, name)

        def __get__(self, core, _):
            return lambda *given: (self.method(core, *given), time.sleep(60))

    for name in ("update", "merge"):
        setattr(tenfold._core.Accumulator, name, Late(name))
    check(total, lambda: total.update(ENDLESS[:2]))
    check(total, lambda: total.merge(total))
    """)


def test_a_large_state_is_copied_merged_and_stored_in_steps():
    """A handler that does not raise runs during the engine's work only if that work polls."""
    check_script("""
    wide = np.broadcast_to(np.float32(1), (1, 2**24))
    total = tenfold.Accumulator("var").update(wide)._contents.state.read()
    stored = total.to_bytes()

    def polls(call):
        runs = []
        # Each run sets the timer again, so a second one shows that the first was inside the call.
        def handler(*_):
            runs.append(after(0.001, handler))
        after(0.001, handler)
        call()
        after(0, lambda *_: None)
        return len(runs) >= 2

    for name, call in {
        "copy": total.copy,
        "to_bytes": total.to_bytes,
        "from_bytes": lambda: type(total).from_bytes(stored),
        "merge": lambda: total.copy().merge(total),
    }.items():
        assert polls(call), name
    for change in (lambda: total.merge(total), lambda: total.update(wide, *[None] * 4, False)):
        assert is_interrupted(change, 0.001)
        assert total.to_bytes() == stored
    """)


def test_an_update_counts_only_if_it_returned_wherever_the_signal_falls():
    check_script("""
    total, chunk, returned = tenfold.Accumulator("sum").update([0.0]), np.ones(1), [0]
    # Python 3.10 also runs handlers as a function returns, which nothing inside it can prevent.
    update = (total.update if sys.version_info >= (3, 11) else total._change).__code__

    def interrupt_inside_update(_, frame):
        while frame is not None and frame.f_code is not update:
            frame = frame.f_back
        if frame is None:
            return after(1e-5, interrupt_inside_update)
        raise KeyboardInterrupt

    for attempt in range(2000):
        try:
            after(2e-5 + attempt * 1e-7, interrupt_inside_update)
            while True:
                total.update(chunk)
                returned[0] += 1
        except KeyboardInterrupt:
            assert total.result() == returned[0], attempt
    """)


def test_a_handler_may_read_and_change_the_accumulator_that_it_interrupted():
    check_script("""
    total, seen = tenfold.Accumulator("sum", None).update(ENDLESS[:1]), []

    def save_and_stop(*_):
        seen.append(pickle.loads(pickle.dumps(total)).result())
        total.update(ENDLESS[:2])
        sys.exit()

    after(0.05, save_and_stop)
    try:
        total.update(ENDLESS)
    except SystemExit:
        pass
    assert (seen, total.result()) == ([2**16], 3 * 2**16)

    after(0.001, lambda *_: total.update(ENDLESS[:1]))
    total.update(ENDLESS[: 2**14])
    assert total.result() == (4 + 2**14) * 2**16
    """)


def test_a_child_forked_during_an_update_sees_a_whole_state():
    check_script("""
    busy = tenfold.Accumulator("sum").update(np.ones((1, 50_000)))
    stuck = tenfold.Accumulator("sum").update(ENDLESS[:1])

    def keep_updating():
        while True:
            busy.update(np.ones((1, 50_000)))

    threading.Thread(target=keep_updating, daemon=True).start()
    threading.Thread(target=stuck.update, args=(ENDLESS,), daemon=True).start()
    for _ in range(5):
        time.sleep(0.05)
        if (child := os.fork()) == 0:
            signal.alarm(100)
            sums = busy.result()
            assert (busy.merge(busy).result() == 2 * sums[0]).all()
            assert (stuck.update(ENDLESS[:1]).result() == 2).all()
            signal.alarm(0)
            assert is_interrupted(lambda: tenfold.sum(ENDLESS))
            os._exit(0)
        assert os.waitpid(child, 0)[1] == 0
    """)


@pytest.mark.parametrize(
    "calls",
    [
        "tenfold.sum(x); tenfold.vecdot(x, x); tenfold.softmax(x)",
        "tenfold.sum(ENDLESS)",
        "total.update(x).merge(type(total)('max').update(x)).result(); total.to_bytes()",
        "tenfold.load(path).optimize().convert().save(path + '.new'); model.run({'x': x})",
        "tenfold.sum(x, Slow())",
        "tenfold.sum(Slow())",
        "warnings.showwarning = lambda *_: time.sleep(0.01); tenfold.mean(x[:0])",
    ],
)
def test_python_exits_while_daemon_threads_are_in_calls(calls, model_path):
    script = f"""
    import warnings
    warnings.simplefilter("always")
    x, total, path = np.ones((9, 5000), np.float32), tenfold.Accumulator("max"), sys.argv[1]
    model = tenfold.load(path)
    threading.excepthook = lambda _: os._exit(1)

    class Slow:
        def __index__(self):
            return time.sleep(0.01) or 0

        def __dlpack__(self, **_):
            return time.sleep(0.01) or x.__dlpack__()

        def __dlpack_device__(self):
            return (1, 0)

    # It dies while Python exits, and gives the threads time to ask for the GIL.
    class Lingering:
        def __del__(self, sleep=time.sleep):
            sleep(0.3)

    def work():
        while True:
            {calls}

    sys.modules["lingering"] = Lingering()
    for _ in range(2):
        threading.Thread(target=work, daemon=True).start()
    time.sleep(0.1)
    """
    check_script(script, model_path)
