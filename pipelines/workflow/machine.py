"""The memory that the profile ``local`` may share out."""

from pathlib import Path

import psutil


def memory_mb(root: Path = Path("/")) -> int:
    """Return the machine's memory, or the limit of this process's control group, as in a container, if that is less."""
    limits, listing, base = [psutil.virtual_memory().total], root / "proc/self/cgroup", root / "sys/fs/cgroup"
    for line in listing.read_text().splitlines() if listing.exists() else ():
        _, controllers, group = line.split(":", 2)
        name = "memory.limit_in_bytes" if controllers else "memory.max"  # Versions 1 and 2
        for folder in (own := Path(group.lstrip("/")), *own.parents):  # A container sees its own group as the root.
            if (file := base / controllers / folder / name).is_file() and (text := file.read_text().strip()).isdigit():
                limits.append(int(text))
    return min(limits) // 10**6
