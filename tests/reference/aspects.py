from itertools import combinations


def best_total(ends, utilities, most):
    """Over every set of nodes with none above another. Utilities under 1 are not named."""
    nodes = [node for node, utility in enumerate(utilities) if utility >= 1]
    sets = (chosen for size in range(most + 1) for chosen in combinations(nodes, size))
    return max(sum(utilities[node] for node in chosen) for chosen in sets if is_apart(ends, chosen))


def is_apart(ends, nodes):
    return all(later >= ends[first] for first, later in combinations(sorted(nodes), 2))
