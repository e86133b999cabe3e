"""Times each row of workloads.tsv beside the peers and a plain read of the same bytes."""

from __future__ import annotations

import argparse
from statistics import geometric_mean

from axes.engines import PEERS
from harness import report
from harness.cases import workloads
from harness.timing import Result, started

HEADER = [
    "Row",
    "Tenfold",
    *(report.NAMES[peer] for peer in PEERS),
    "Read",
    "Speed-up",
    "Share of read",
    "Share of floor",
]


def cells(result: Result) -> list[str]:
    def time_of(engine: str) -> str:
        if engine in result.excused:
            return result.excused[engine]
        micros = result.seconds[engine] * 1e6
        text = f"{micros:.0f}" if micros >= 100 else f"{micros:.3g}"
        return f"**{text}**" if engine == result.fastest_peer else text

    times = map(time_of, ["tenfold", *PEERS, "ceiling"])
    shares = (f"{share:.0%}" for share in (result.share, result.share_of_floor))
    return [result.case.name, *times, f"{result.speedup:.2f}", *shares]


def summary(results: list[Result]) -> str:
    # These rows are bound by the call or by exp, not by memory.
    bound_by_memory = [r for r in results if r.case.name != "tiny" and r.case.op != "logsumexp"]
    speedup = geometric_mean(r.speedup for r in results)
    text = f"Geometric mean: **{speedup:.2f} times** the fastest peer"
    if bound_by_memory:
        share = geometric_mean(min(r.share, 1) for r in bound_by_memory)
        text += f", and **{share:.0%}** of the read ceiling"
    losses = report.losses((r.case.name, r.speedup) for r in results)
    return f"{text}. Rows where a peer is faster: {losses}."


def draw(runs: dict[int, list[Result]]) -> None:
    from matplotlib.figure import Figure

    threads = max(runs)
    results = sorted(runs[threads], key=lambda result: -result.speedup)
    figure = Figure(figsize=(11, 4.2), layout="constrained")
    plot = figure.subplots()
    speedups = [result.speedup for result in results]
    bars = plot.bar(
        [result.case.name for result in results],
        [speedup - 1 for speedup in speedups],
        bottom=1,
        color=["#2a6f97" if speedup >= 1 else "#c8553d" for speedup in speedups],
    )
    plot.bar_label(bars, [f"{speedup:.1f}" for speedup in speedups], fontsize=8, padding=2)
    plot.axhline(1, color="black", linewidth=0.8)
    plot.set_yscale("log")
    plot.set_yticks([0.5, 1, 2, 4, 8, 16], ["0.5", "1", "2", "4", "8", "16"])
    plot.minorticks_off()
    plot.set_ylim(min(0.7, min(speedups) * 0.8), max(speedups) * 1.3)
    plot.margins(x=0.01)
    for label in plot.get_xticklabels():
        label.set(rotation=50, horizontalalignment="right", rotation_mode="anchor", fontsize=8)
    plot.spines[["top", "right"]].set_visible(False)
    plot.set_ylabel("times as fast")
    plot.set_title(
        f"Tenfold against each row's fastest of {', '.join(map(report.NAMES.__getitem__, PEERS))} "
        f"({report.threads_label(threads)}; geometric mean {geometric_mean(speedups):.2f})",
        fontsize=11,
    )
    figure.savefig(report.MEASUREMENTS / "rows.png", dpi=110)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", nargs="*", help="only these rows; the manual is then left alone")
    parser.add_argument("--threads", type=int, action="append", help="default: 2, then 1")
    parser.add_argument("--rounds", type=int, default=9)
    arguments = parser.parse_args()
    cases = [case for case in workloads() if not arguments.rows or case.name in arguments.rows]
    if len(cases) < len(set(arguments.rows)):
        parser.error("the rows are " + ", ".join(case.name for case in workloads()))

    runs: dict[int, list[Result]] = {}
    for threads in arguments.threads or [2, 1]:
        print(f"\n{report.threads_label(threads)}, microseconds\n{report.table(HEADER, [])}")
        runs[threads] = []
        with started(threads) as harness:
            for case in cases:
                runs[threads].append(harness.run(case, arguments.rounds, budget=0.03))
                print(report.table_row(cells(runs[threads][-1])), flush=True)
        print(summary(runs[threads]))

    if not arguments.rows:
        sections = [
            f"### {report.threads_label(threads)}\n\n{summary(results)}\n\n"
            + report.table(HEADER, map(cells, results))
            for threads, results in runs.items()
        ]
        family = report.cpu_family()
        text = "\n\n".join([f"## {family}", report.setting(), *sections])
        report.publish(family, text, "workloads.md")
        draw(runs)


if __name__ == "__main__":
    main()
