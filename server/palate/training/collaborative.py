"""The sources that learn from who liked what: co-visitation and ALS."""

import warnings

import numpy as np
from implicit.cpu.als import AlternatingLeastSquares
from scipy.sparse import csr_matrix
from threadpoolctl import threadpool_limits

from palate._ext.covisitation import count_links
from palate._ext.tables import DIMENSIONS, quantised
from palate.bundle.bundle import Bundle
from palate.records import Floats
from palate.state.columns import Columns
from palate.training.histories import Likes

LEAST_LIKES = 200
_LINKS = 200
DAMPING = 0.3
_REGULARISATION = 30.0
_ALS_ROWS = 16_384


def fit_collaborative(bundle: Bundle, columns: Columns, likes: Likes) -> Floats:
    """Fit both sources into the bundle and the columns, and return the item factors."""
    count = columns.count
    bundle.link_starts, bundle.links = count_links(likes.users, likes.rows, count, _LINKS, DAMPING)
    factors = np.zeros((count, DIMENSIONS), np.float32)
    if len(likes.rows) >= LEAST_LIKES:
        rows, places = np.unique(likes.rows, return_inverse=True)
        users = np.unique(likes.users, return_inverse=True)[1]
        matrix = csr_matrix((np.ones(len(users), np.float32), (users, places)))
        # The sparser the matrix, the more one like must weigh against all the blanks.
        density = matrix.nnz / matrix.shape[0] / matrix.shape[1]
        bundle.facts.als_confidence = float(np.clip(0.5 / density**0.5, 2, 40))
        bundle.facts.als_rows = min(int(rows[-1]) + 1, _ALS_ROWS)
        factors[rows] = _whitened_factors(matrix, bundle.facts.als_confidence)
    items = columns.items[:count]
    items["factors"], items["factor_scale"] = quantised(factors)
    items["factor_norm"] = np.linalg.norm(factors, axis=1)
    return factors


def _whitened_factors(matrix: csr_matrix, confidence: float) -> Floats:
    """Turned so that Y'Y + λI is the identity, which makes folding a user in cheap."""
    with threadpool_limits(1, "blas"), warnings.catch_warnings(action="ignore"):
        model = AlternatingLeastSquares(
            DIMENSIONS, _REGULARISATION, alpha=1 + confidence, iterations=12, random_state=0
        )
        model.fit(matrix, show_progress=False)
    factors = model.item_factors.astype(np.float64)
    sizes, axes = np.linalg.eigh(factors.T @ factors + _REGULARISATION * np.eye(DIMENSIONS))
    return (factors @ (axes / np.sqrt(sizes)) @ axes.T).astype(np.float32)
