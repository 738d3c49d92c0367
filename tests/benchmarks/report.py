"""Writes the figures as Markdown and as a chart."""

import os
import platform

from benchmarks.field import CHAT, ROOT
from benchmarks.limits import MEASURES

PAGE = ROOT / "docs" / "benchmark.md"


def number(value):
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def table(head, rows):
    lines = [head, ["---", *["--:"] * (len(head) - 1)], *rows]
    return "".join(f"| {' | '.join(line)} |\n" for line in lines)


def limits_table(verdicts):
    rows = [
        [each.work, number(each.figure) + ("" if each.holds else " (missed)"), number(each.limit)]
        for each in verdicts
    ]
    return table(["Work", "llmplug", "Limit"], rows)


def measured_on(versions):
    libraries = ", ".join(f"{name} {version}" for name, version in versions.items())
    machine = f"{os.cpu_count()} cores ({platform.machine()} {platform.system()})"
    return f"Measured on {machine} with Python {platform.python_version()}: {libraries}.\n"


def write_docs(part, tables):
    """Replace what stands between a part's two comments in the page."""
    opening = f"<!-- `nox -s bench -- --only {part} --write-docs` writes from here. -->\n"
    closing = "<!-- End of the written figures. -->\n"
    before, rest = PAGE.read_text("utf-8").split(opening)
    _, after = rest.split(closing, 1)
    PAGE.write_text(f"{before}{opening}\n{tables}\n{closing}{after}", "utf-8")


def _comparison(figures, name):
    shown = MEASURES | {"paced": "A paced chunk, CPU µs"}
    rows = [[name(entry), *(number(own[each]) for each in shown)] for entry, own in figures]
    return table(["", *shown.values()], rows)


def markdown(figures, scaling, verdicts, versions):
    chat = [each for each in figures.items() if each[0].protocol == CHAT]
    others = [each for each in figures.items() if each[0].protocol != CHAT]
    growth = [
        [protocol, *(f"{kind['time']:.1f}, {kind['memory']:.1f}" for kind in kinds.values())]
        for protocol, kinds in scaling.items()
    ]
    kinds = ["History", "Chunks", "Tool arguments", "Attachment"]
    return "\n".join(
        [
            f"## {CHAT}\n",
            _comparison(chat, lambda entry: entry.label),
            "## Other protocols\n",
            _comparison(others, lambda entry: f"{entry.protocol}: {entry.label}"),
            "## Ten times the work\n",
            "Each cell is how many times the CPU time, and the peak memory, grew.\n",
            table(["", *kinds], growth),
            "## Limits\n",
            limits_table(verdicts),
            measured_on(versions),
        ]
    )


def chart(figures, path):
    import matplotlib
    from matplotlib.figure import Figure

    chat = {entry.label: each for entry, each in figures.items() if entry.protocol == CHAT}
    colours = ["#0b6bcb" if label.startswith("llmplug") else "#a9b1ba" for label in chat]
    figure = Figure(figsize=(11, 4.6), layout="constrained")
    panels = figure.subplots(2, 3, sharey=True)
    for panel, (name, title) in zip(panels.flat, MEASURES.items(), strict=True):
        values = [measures[name] for measures in chat.values()]
        bars = panel.barh(list(chat), values, color=colours)
        panel.bar_label(bars, list(map(number, values)), padding=3)
        panel.set_title(title, loc="left", fontsize=11)
        panel.set(xticks=[], xlim=(0, max(values) * 1.2), frame_on=False)
        panel.tick_params(length=0)
    panels[0, 0].invert_yaxis()
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "llmplug"}):
        figure.savefig(path, metadata={"Date": None})
