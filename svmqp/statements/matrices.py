"""A statement's nodes as matrices over one vector x, whatever its variables and constraints."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
from scipy import sparse

from svmqp.arrays import Array, Matrix, dense
from svmqp.statements.forms import OutOfShape
from svmqp.statements.tree import Node, evaluate

Affine = tuple[Any, Array]  # (M, c) for Mx + c, where M is sparse


def _is_constant(node: Node) -> bool:
    return node.op != "variable" and all(map(_is_constant, node.args))


def _size(node: Node) -> int:
    return math.prod(node.shape)


class Matrices:
    """`blocks` has each variable's place in x. `features` is Φ, for a statement that has a w."""

    def __init__(self, blocks: Mapping[str, slice], size: int, features: Matrix | None = None) -> None:
        self.blocks, self.features, self.identity = blocks, features, sparse.eye_array(size, format="csr")

    def affine(self, node: Node, rows: int | None = None) -> Affine:
        """A scalar is repeated, if more `rows` are asked for."""
        M, c = self._affine(node)
        return (M, c) if rows in (None, len(c)) else (sparse.csr_array(M)[np.zeros(rows, int)], np.repeat(c, rows))

    def _affine(self, node: Node) -> Affine:
        rows = _size(node)
        if len(node.shape) > 1:
            raise OutOfShape("it uses a matrix")
        if _is_constant(node):
            return sparse.csr_array((rows, self.identity.shape[0])), np.zeros(rows) + evaluate(node, {})
        match node.op:
            case "variable" if node.name == "w_dot_phi":
                return sparse.csr_array(self.features) @ self.identity[self.blocks["w"]], np.zeros(rows)
            case "variable" if node.name in self.blocks:
                return self.identity[self.blocks[str(node.name)]], np.zeros(rows)
            case "add" | "spread":
                parts = [self.affine(arg, rows) for arg in node.args]
                return sum((M for M, _ in parts[1:]), parts[0][0]), np.sum([c for _, c in parts], axis=0)
            case "sum":
                M, c = self.affine(node.args[0])
                return sparse.csr_array(np.ones((1, len(c)))) @ M, c.sum(keepdims=True)
        if scaled := _scaled(node):
            M, c = self.affine(scaled[0], rows)
            return sparse.diags_array(np.zeros(rows) + scaled[1]) @ M, c * scaled[1]
        raise OutOfShape(f"it uses {node.name or ('a square' if node.op == 'square' else 'a product of variables')}")

    def quadratic(self, node: Node, weight: float, kernel_form: Array | None = None) -> tuple[Array, Array, float]:
        """(P, q, c) with weight·node = ½ xᵀPx + qᵀx + c. `kernel_form` is βᵀKβ's matrix in x."""
        size = self.identity.shape[0]
        P, q, constant = np.zeros((size, size)), np.zeros(size), 0.0
        pending: list[tuple[Node, Any]] = [(node, weight)]
        while pending:
            node, weights = pending.pop()
            weights = np.zeros(_size(node)) + weights if _size(node) > 1 else np.sum(weights, keepdims=True).ravel()
            if node.op in ("add", "spread", "sum"):
                pending += [(arg, weights) for arg in node.args]
            elif scaled := _scaled(node):
                pending.append((scaled[0], weights * scaled[1]))
            elif node.op == "variable" and node.name == "kernel_form":
                P += 2 * weights[0] * kernel_form
            elif node.op == "variable" and node.name == "w_squared":
                w = np.arange(size)[self.blocks["w"]]
                P[w, w] += 2 * weights[0]
            elif node.op == "square":
                M, c = self.affine(node.args[0])
                P += 2 * dense(M.T @ sparse.diags_array(weights) @ M)
                q, constant = q + 2 * (weights * c) @ M, constant + weights @ c**2
            else:
                M, c = self.affine(node)
                q, constant = q + weights @ M, constant + weights @ c
        return (P + P.T) / 2, q, float(constant)


def _scaled(node: Node) -> tuple[Node, Any] | None:
    """(expression, factor), if the node is a constant multiple of an expression."""
    if node.op == "neg":
        return node.args[0], -1.0
    if node.op in ("mul", "div") and _is_constant(node.args[1]):
        value = evaluate(node.args[1], {})
        return node.args[0], value if node.op == "mul" else 1 / value
    if node.op == "mul" and _is_constant(node.args[0]):
        return node.args[1], evaluate(node.args[0], {})
    return None
