"""Why a kernel is slow.

Each cause has a function that looks for it in the cores' logs, and offers a `Remedy`: the logs as
they would be without it. `weighing` replays those on the timeline, and takes the difference.
"""
