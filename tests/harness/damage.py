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
