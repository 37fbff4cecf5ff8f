"""The Gaussian matrix of a seed: Threefry-2x32-20 followed by the Box–Muller transform."""

import numpy as np

ROTATIONS = (13, 15, 26, 6, 17, 29, 16, 24)


def threefry(key, counter):
    """Two 32-bit words for each pair of counters (Salmon et al., SC 2011)."""
    keys = [key[0], key[1], key[0] ^ key[1] ^ 0x1BD11BDA]
    a, b = np.broadcast_arrays(*(np.array(c, dtype=np.uint32, ndmin=1) for c in counter))
    a, b = a + np.uint32(keys[0]), b + np.uint32(keys[1])
    for step in range(20):
        r = ROTATIONS[step % 8]
        a = a + b
        b = ((b << r) | (b >> (32 - r))) ^ a
        if step % 4 == 3:
            s = step // 4 + 1
            a = a + np.uint32(keys[s % 3])
            b = b + np.uint32(keys[(s + 1) % 3]) + np.uint32(s)
    return a, b


def gaussian_matrix(seed, k, d, normalize=True):
    """The k×d matrix. One counter fills the columns j and j + 16 of a run of 32."""
    i, j = np.ogrid[:k, :d]
    a, b = threefry((seed & 0xFFFFFFFF, seed >> 32), (16 * (j // 32) + j % 16, i))
    u = ((a >> 1).astype(np.float32) + np.float32(0.5)) * np.float32(2.0**-31)
    r = np.sqrt(-2 * np.log(u.astype(np.float64)))
    theta = 2 * np.pi * ((b >> 8) + 0.5) * 2.0**-24 - np.pi / 4
    matrix = r * np.where(j % 32 < 16, np.cos(theta), np.sin(theta))
    return matrix / np.sqrt(k) if normalize else matrix
