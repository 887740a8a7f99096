"""Moving a tetrahedral mesh with the surface that it fills, without turning any tetrahedron inside out."""

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import splu
from scipy.spatial import KDTree

from cardiac4d.core.errors import Refusal
from cardiac4d.core.heart import BeatingMesh
from cardiac4d.results.export.stuffing import boundary, edges_of, volumes

_PULL = 100.0  # of the surface on a boundary node, against the 1 of each of its neighbours
_LEAST_VOLUME = 0.15  # of a tetrahedron's own in the reference frame
_ROUNDS = 30


def carry(nodes: np.ndarray, tets: np.ndarray, surface: BeatingMesh, reference: int) -> np.ndarray:
    """(frames, nodes, 3), from the (nodes, 3) positions in the reference frame.

    Boundary nodes follow the surface, and each other node the mean of its neighbours. Where that would crush a
    tetrahedron, as at a fold, the surface's pull is weakened.
    """
    points = surface.points.astype(np.float64)
    outer = np.unique(boundary(tets))
    distances, nearest = KDTree(points[reference]).query(nodes[outer], 6)
    weights = 1 / (distances + distances[:, -1:] / 4) ** 2
    weights /= weights.sum(1, keepdims=True)
    moves = np.stack([np.einsum("nk,nkj->nj", weights, (frame - points[reference])[nearest]) for frame in points], 1)

    # Only what an affine map leaves is smoothed, so that with no pull at all the tetrahedra are still sound.
    homogeneous = np.column_stack([nodes, np.ones(len(nodes))])
    affine = homogeneous @ np.linalg.lstsq(homogeneous[outer], moves.reshape(len(outer), -1), rcond=None)[0]
    rest, pull = np.zeros_like(affine), np.zeros(len(nodes))
    rest[outer], pull[outer] = moves.reshape(len(outer), -1) - affine[outer], _PULL

    first, second = edges_of(tets).T
    stiffness = 1 / np.linalg.norm(nodes[first] - nodes[second], axis=1)
    links = sparse.coo_array((stiffness / stiffness.mean(), (first, second)), (len(nodes), len(nodes))).tocsr()
    links = links + links.T
    least, smooth = _LEAST_VOLUME * volumes(nodes, tets), np.zeros_like(rest)
    free = np.ones(len(nodes), bool)  # after the first round, only the surroundings of what was crushed
    for round_number in range(_ROUNDS):
        rows = (sparse.csr_array(sparse.diags(links.sum(axis=1) + pull)) - links)[free]
        solver = splu(rows[:, free].tocsc(), "MMD_AT_PLUS_A", diag_pivot_thresh=0, options={"SymmetricMode": True})
        smooth[free] += solver.solve(pull[free, None] * rest[free] - rows @ smooth)
        moved = nodes + (affine + smooth).reshape(len(nodes), -1, 3).swapaxes(0, 1)
        changed = np.flatnonzero(free[tets].any(1))
        crushed = changed[np.min([volumes(frame, tets[changed]) for frame in moved], axis=0) < least[changed]]
        if not len(crushed):
            return moved
        loosened = _grown(np.isin(np.arange(len(nodes)), tets[crushed]), links, 1 + round_number // 3)
        pull[loosened] /= 10
        free = _grown(loosened, links, 2)
    raise Refusal("The myocardium folds through itself, so tetrahedra cannot follow it; leave that export out.")


def _grown(flags: np.ndarray, links: sparse.csr_array, steps: int) -> np.ndarray:
    for _ in range(steps):
        flags = flags | (links @ flags > 0)
    return flags
