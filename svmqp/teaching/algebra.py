"""Sums of products that keep the order and the brackets in which they were written.

A computer algebra system reorders and multiplies out, and the result no longer reads as the statement.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Mapping
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np


class NoDerivative(Exception):
    """The message says what stands in the way."""


class Atom(NamedTuple):
    """`kind` is variable, constant, group (brackets), sum (over the rows), form (βᵀKβ of its
    argument), expansion (Σ βₘk(xₘ, ·) of its argument) or call (any other function)."""

    kind: str
    name: str = ""
    per_row: bool = False
    args: tuple[Expr, ...] = ()


class Term(NamedTuple):
    coefficient: Fraction
    powers: tuple[tuple[Atom, int], ...] = ()


Expr = tuple[Term, ...]  # the empty sum is 0
ROWS = Atom("constant", "N")


def number(value: float | Fraction) -> Expr:
    """A float becomes the simple fraction that rounds to it, or else its shortest decimal."""
    simple = Fraction(value).limit_denominator(1000)
    return (Term(simple if float(simple) == float(value) else Fraction(repr(float(value)))),) if value else ()


def of(atom: Atom) -> Expr:
    return (Term(Fraction(1), ((atom, 1),)),)


def atoms(expr: Expr) -> Iterator[Atom]:
    for term in expr:
        for atom, _ in term.powers:
            yield atom
            for arg in atom.args:
                yield from atoms(arg)


def variables(expr: Expr) -> list[Atom]:
    return list(dict.fromkeys(atom for atom in atoms(expr) if atom.kind == "variable"))


def per_row(expr: Expr) -> bool:
    return any(atom.per_row for term in expr for atom, _ in term.powers)


def add(*parts: Expr) -> Expr:
    merged: dict[frozenset[tuple[Atom, int]], Term] = {}
    for term in (term for part in parts for term in _unbracketed(part)):
        earlier = merged.get(key := frozenset(term.powers), Term(Fraction(0), term.powers))
        merged[key] = Term(earlier.coefficient + term.coefficient, earlier.powers)
    return tuple(term for term in merged.values() if term.coefficient)


def _unbracketed(expr: Expr) -> Iterator[Term]:
    for term in expr:
        match term:
            case Term(1 | -1 as sign, ((Atom("group", args=(inner,)), 1),)):
                yield from (Term(sign * c, powers) for c, powers in inner)
            case _:
                yield term


def minus(left: Expr, right: Expr) -> Expr:
    return add(left, tuple(Term(-c, powers) for c, powers in right))


def _single(expr: Expr) -> Term:
    return expr[0] if len(expr) == 1 else of(Atom("group", "", per_row(expr), (expr,)))[0]


def times(*factors: Expr) -> Expr:
    if not all(factors):
        return ()
    terms, powers = [_single(factor) for factor in factors], dict[Atom, int]()
    for atom, k in (pair for term in terms for pair in term.powers):
        powers[atom] = powers.get(atom, 0) + k
    coefficient = math.prod((term.coefficient for term in terms), start=Fraction(1))
    return add((Term(coefficient, tuple((atom, k) for atom, k in powers.items() if k)),))


def power(expr: Expr, exponent: int) -> Expr:
    if not expr:
        return ()
    coefficient, powers = _single(expr)
    return add((Term(coefficient**exponent, tuple((atom, k * exponent) for atom, k in powers if exponent)),))


def total(expr: Expr) -> Expr:
    """The sum over the rows, with what is the same in every row in front of it."""
    if not expr:
        return ()
    coefficient, powers = _single(expr)
    inside = add((Term(Fraction(1), tuple(pair for pair in powers if pair[0].per_row)),))
    outside = (Term(coefficient, tuple(pair for pair in powers if not pair[0].per_row)),)
    return times(outside, of(Atom("sum", args=(inside,)) if per_row(inside) else ROWS))


def _rebuilt(expr: Expr, change: Callable[[Atom, int], Expr]) -> Expr:
    return add(*(times((Term(c),), *(change(atom, k) for atom, k in powers)) for c, powers in expr))


def substitute(expr: Expr, values: Mapping[Atom, Expr]) -> Expr:
    def change(atom: Atom, k: int) -> Expr:
        args = tuple(substitute(arg, values) for arg in atom.args)
        if atom.kind in ("group", "sum"):
            return power(args[0] if atom.kind == "group" else total(args[0]), k)
        return power(values.get(atom, of(atom._replace(args=args))), k)

    return _rebuilt(expr, change)


def with_unit_square(expr: Expr, sign: Atom) -> Expr:
    """The expression, given that `sign` is ±1."""
    return _rebuilt(expr, lambda atom, k: power(of(atom), k % 2 if atom == sign else k))


def expanded(expr: Expr) -> Expr:
    """With the brackets that hold a variable multiplied out."""
    parts = []
    for c, powers in expr:
        product: Expr = (Term(c),)
        for atom, k in powers:
            opens = atom.kind == "group" and k == 1 and variables(atom.args[0])
            factor = expanded(atom.args[0]) if opens else power(of(atom), k)
            product = add(*(times((left,), (right,)) for left in product for right in factor))
        parts.append(product)
    return add(*parts)


def derivative(expr: Expr, variable: Atom) -> Expr:
    """By a scalar, or by one row's entry of a vector."""
    parts = []
    for c, powers in expr:
        for atom, k in powers:
            rest = (Term(c * k, tuple((other, j) for other, j in powers if other != atom)),)
            parts.append(times(rest, power(of(atom), k - 1), _atom_derivative(atom, variable)))
    return add(*parts)


def _atom_derivative(atom: Atom, variable: Atom) -> Expr:
    if variable not in atoms(of(atom)):
        return ()
    if atom == variable:
        return number(1)
    if atom.kind not in ("group", "sum"):
        raise NoDerivative(f"it is inside {atom.name or atom.kind}(), which is not a polynomial")
    inner = derivative(atom.args[0], variable)
    if atom.kind == "group":
        return inner
    if not variable.per_row:
        return total(inner)
    if any(part.kind == "sum" and variable in atoms(of(part)) for part in atoms(atom.args[0])):
        raise NoDerivative("it is inside a sum within a sum")
    return inner


def solved(expr: Expr, variable: Atom) -> Expr | None:
    """The variable's value where the expression is 0, if it is linear in it."""
    try:
        slope = expanded(derivative(expr, variable))
    except NoDerivative:
        return None
    summed = variable.per_row and any(a.kind == "sum" and variable in atoms(of(a)) for a in atoms(expr))
    if not slope or variables(slope) or summed:
        return None
    return expanded(times(number(-1), substitute(expr, {variable: ()}), power(slope, -1)))


def evaluate(expr: Expr, values: Mapping[str, Any]) -> Any:
    """With numbers for the symbols, by name. A form or an expansion needs the matrix `K` among them."""

    def value(atom: Atom) -> Any:
        if not atom.args:
            return np.asarray(values[atom.name], float)
        args = [evaluate(arg, values) for arg in atom.args]
        match atom.kind:
            case "group":
                return args[0]
            case "sum":
                return np.sum(args[0])
            case "form":
                return args[0] @ values["K"] @ args[0]
            case "expansion":
                return values["K"] @ args[0]
        return values[atom.name](*args)

    return sum(float(c) * math.prod(value(atom) ** k for atom, k in powers) for c, powers in expr)
