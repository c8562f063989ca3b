"""Ways in which a cache file goes bad. Each takes its bytes and a source of randomness."""


def flip_a_bit(content, random):
    at = random.randrange(len(content))
    return content[:at] + bytes([content[at] ^ 1 << random.randrange(8)]) + content[at + 1 :]


def cut_short(content, random):
    return content[: random.randrange(len(content))]


def empty(content, random):
    return b""


def zero(content, random):
    return bytes(len(content))


DAMAGES = [flip_a_bit, cut_short, empty, zero]


def harm_the_cache(lake, random):
    """Deletes it, or loses or damages one file of it, or leaves it alone."""
    runs = [run for run in lake.index_runs() if run.stat().st_size]
    harm = random.choice(["none", "none", "delete", "lose", "damage"])
    if harm == "delete":
        lake.delete_cache()
    elif harm == "lose" and runs:
        random.choice(runs).unlink()
    elif harm == "damage" and runs:
        run = random.choice(runs)
        run.write_bytes(random.choice(DAMAGES)(run.read_bytes(), random))
