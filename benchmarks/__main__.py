"""Time geomoat and its rivals on generated inputs, each run in a process of its own, and print Markdown tables.

python -m benchmarks                      every case and rival but the slow ones
python -m benchmarks procedures           geomoat beside the published procedures
python -m benchmarks shapes csv           groups and cases by name; a slow case runs when it is named
python -m benchmarks folds [ARGUMENTS]    one of the scripts, which measure the quality of splits
"""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks.speed.cases import GROUPS
from benchmarks.speed.measuring import CACHE, JobError

SCRIPTS = {
    file.stem: file for file in sorted(Path(__file__).parent.glob("[a-z]*.py")) if "__main__" in file.read_text()
}
SHOWN = {
    "error": "error {:.3g}",
    "dropped_share": "dropped {:.1%}",
    "mix_error": "mix error {:.3f}",
    "mismatch": "mismatch {:.4f}",
    "leaking": "leaking {}",
    "offending": "{:,} in all",
    "range_m": "range {:.0f} m",
}
HEADER = "| Case | Items | Run | Wall, s | CPU, s | Peak, MB | Result |\n|---|--:|---|--:|--:|--:|---|"


def parse(arguments):
    lists = {group: [name + " (slow)" * case.slow for name, case in cases.items()] for group, cases in GROUPS.items()}
    listing = "\n".join(f"{title}: {', '.join(names)}" for title, names in (lists | {"scripts": SCRIPTS}).items())
    parser = argparse.ArgumentParser(
        "python -m benchmarks",
        description=__doc__,
        epilog=f"{listing}\n\nInputs are kept in {CACHE.parent}.",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("names", nargs="*", default=list(GROUPS), metavar="NAME")
    parser.add_argument("--size", nargs="+", choices=["small", "usual", "large"], help="large is ten times usual")
    parser.add_argument("--slow", action="store_true", help="add the slow cases and rivals, and every size")
    chosen = parser.parse_args(arguments)
    if unknown := set(chosen.names).difference(GROUPS, *GROUPS.values()):
        parser.error(f"no case is named {', '.join(sorted(unknown))}. See --help.")
    return chosen


def show(*cells):
    print("|", " | ".join(cells), "|", flush=True)


def run(name, case, size, slow):
    """Print the rows of one case at one size, and say whether every job ran."""
    items, runs = case.sizes[size], []
    for title, job in case.jobs.items():
        if job.slow and not slow:
            continue
        try:
            with tempfile.TemporaryDirectory() as scratch:
                runs.append(job.run(case, items, Path(scratch)))
        except JobError as error:
            show(name, f"{items:,}", title, "", "", "", f"failed, {error}")
            return False
        wall, cpu, peak, answer = runs[-1]
        shown = [key for key in SHOWN if answer.get(key) or (key == "error" and key in answer)]
        result = ", ".join(SHOWN[key].format(answer[key]) for key in shown)
        show(name, f"{items:,}", title, f"{wall:.3g}", f"{cpu:.3g}", f"{peak / 1e6:,.0f}", result)
    if case.goal and items == max(case.sizes.values()):
        holds, figures = case.goal(*runs)
        show(name, f"{items:,}", "goal", "", "", "", f"**{'holds' if holds else 'short'}**: {figures}")
    return True


def main(arguments):
    if arguments and arguments[0] in SCRIPTS:
        return subprocess.call([sys.executable, SCRIPTS[arguments[0]], *arguments[1:]])
    chosen, ran = parse(arguments), []
    for group, cases in GROUPS.items():
        runs = [
            (name, case, size)
            for name, case in cases.items()
            if name in chosen.names or (group in chosen.names and (chosen.slow or not case.slow))
            for size in case.sizes
            if (size in chosen.size if chosen.size else chosen.slow or size not in case.spared)
        ]
        if runs:
            print(f"\n### {group.capitalize()}\n\n{HEADER}", flush=True)
            ran += [run(*each, chosen.slow) for each in runs]
    return 0 if all(ran) else 1


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
