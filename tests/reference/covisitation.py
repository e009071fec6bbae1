"""Co-visitation, as dense matrices."""

import numpy as np


def strengths(users, rows, row_count, damping):
    near, wide = np.zeros((2, row_count, row_count))
    for distance in range(1, 16):
        pair = (users[distance:] == users[:-distance]) & (rows[distance:] != rows[:-distance])
        cells = rows[:-distance][pair], rows[distance:][pair]
        np.add.at(near, cells, (distance <= 2) / distance)
        np.add.at(wide, cells, 0.25 * 0.85 ** (distance - 1))
    popularity = np.bincount(rows, minlength=row_count) + 3.0
    scale = np.outer(popularity ** (damping - 1), popularity**-damping)
    sums = {"near": near, "wide": wide, "back": wide.T, "merit": near / 4 + wide + wide.T / 2}
    return {name: values * scale for name, values in sums.items()}
