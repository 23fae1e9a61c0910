"""Dictionary codes that take a fixed number of steps. The other solvers are refused."""

from __future__ import annotations

from typing import Any, NoReturn

import numpy as np
from sklearn import decomposition

from tabonnx import ConversionError, Frame, converter, graph
from tabonnx.graph import Value
from tabonnx_converters.tensors import pick, total

_MOST_ATOMS_CHOSEN = 50
_EPSILON = np.finfo(np.float64).eps


@converter(
    decomposition.SparseCoder,
    decomposition.DictionaryLearning,
    decomposition.MiniBatchDictionaryLearning,
)
def sparse_coder(model: Any, X: Frame) -> Value:
    atoms = np.asarray(model.components_ if hasattr(model, "components_") else model.dictionary)
    matches = graph.linear(X.finite().values, atoms.T)
    if model.transform_algorithm == "threshold":
        alpha = model.transform_alpha
        alpha = getattr(model, "alpha", 1.0) if alpha is None else alpha
        code = matches - graph.clip(matches, -float(alpha), float(alpha))
        code = graph.maximum(code, 0.0) if model.positive_code else code
    elif model.transform_algorithm == "omp":
        steps = model.transform_n_nonzero_coefs or int(min(max(len(X) / 10, 1), len(atoms)))
        code = _matching_pursuit(matches, (atoms @ atoms.T).astype(np.float64), steps)
    else:
        raise ConversionError(
            f"transform_algorithm={model.transform_algorithm!r} runs an iterative solver on each "
            "new row. Use 'omp' or 'threshold'."
        )
    if model.split_sign:
        return graph.concat([graph.maximum(code, 0.0), graph.maximum(-code, 0.0)])
    return code


def _matching_pursuit(matches: Value, gram: np.ndarray, steps: int) -> Value:
    """Each step takes the atom that best matches the residual, made orthogonal to those before."""
    if steps > _MOST_ATOMS_CHOSEN:
        raise ConversionError(
            f"it picks {steps} atoms for each row, and a file can pick {_MOST_ATOMS_CHOSEN}. "
            "Lower transform_n_nonzero_coefs."
        )
    # Each direction so far, as a mix of atoms and as its products with all atoms.
    directions: list[tuple[Value, Value]] = []
    going, parts = graph.constant(True), []
    for _ in range(steps):
        best = graph.unsqueeze(graph.argmax(abs(matches)), 1)
        mix = (best == np.arange(len(gram))).astype(np.float64)
        for earlier, products in directions:
            mix = mix - earlier * pick(products, best)
        products = mix @ gram
        match, square = pick(matches, best), pick(products, best)
        going = going & (match * match >= _EPSILON) & (square > _EPSILON)
        scale = graph.where(going, 1.0 / graph.sqrt(square), 0.0)
        mix, products, amount = mix * scale, products * scale, match * scale
        directions.append((mix, products))
        parts.append(mix * amount)
        matches = matches - products * amount
    return total(parts)


@converter(decomposition.NMF, decomposition.MiniBatchNMF)
def non_negative_factorization(model: Any, X: Frame) -> NoReturn:
    raise ConversionError(
        "its transform runs an iterative solver that stops when the whole batch has converged, "
        "so a row's answer depends on the other rows. Use TruncatedSVD or PCA."
    )
