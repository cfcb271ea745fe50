"""`neurofoci-tools spikes`: the markers of an EEG as events.tsv, on the scanner's clock."""

from argparse import ArgumentParser, Namespace

from bids_app.engine import terminal
from bids_app.engine.derivative import check_writable
from bids_app.engine.publishing import publish
from bids_app.options.fields import existing_path, number, path
from neurofoci.errors import UsageError
from neurofoci.focus.events.markers import align_markers, read_markers


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("eeg_file", type=existing_path, help="BrainVision (.vhdr or .vmrk) or EDF+ (.edf)")
    add("events_tsv", type=path, help="a new file, such as sub-01_task-rest_events.tsv")
    add("--trigger", metavar="NAME", help="the scanner's marker (default: the regular one)")
    add("--scan", type=number(int, 1), metavar="N", help="which, if the EEG spans several scans")
    add(
        "--skip",
        type=number(int, 0),
        default=0,
        metavar="N",
        help="triggers of first volumes that the image file does not hold (default: 0)",
    )


def run(args: Namespace) -> None:
    target = args.events_tsv
    if target.exists():
        raise UsageError(f"{target} exists, and may hold a task. Move it, or choose another name.")
    check_writable(target.parent)
    markers = read_markers(args.eeg_file)
    aligned = align_markers(markers, args.eeg_file, args.trigger, args.scan, args.skip)
    publish(target.parent, {target.name: aligned.events})
    triggers = terminal.counted(aligned.n_triggers, "trigger")
    start = f"{aligned.start_s:.3f} s into the EEG"
    lines = [f"Time 0 is the first of {triggers} {aligned.trigger}, {start}."]
    if aligned.n_triggers > 1:
        lines.append(
            f"They come every {aligned.interval_s:.3f} s. If the run has fewer volumes than "
            "triggers, give --skip."
        )
    if aligned.n_outside:
        lines.append(
            f"Left out, outside the scan: {terminal.counted(aligned.n_outside, 'marker')}."
        )
    counts = aligned.events["trial_type"].value_counts()
    types = ", ".join(f"{name} ({count})" for name, count in counts.items())
    lines.append(f"Wrote {target}. Its types, for --spikes: {types or 'none'}.")
    terminal.result("\n".join(lines))
