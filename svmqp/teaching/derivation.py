"""`derive`: from the primal to the Lagrangian, the dual, the KKT conditions and the recovery rule."""

from __future__ import annotations

from typing import Any

import numpy as np

from svmqp.formulations import as_formulation
from svmqp.teaching import algebra as al
from svmqp.teaching.algebra import Atom, Expr, NoDerivative, of
from svmqp.teaching.symbolic import DIAGONAL, TARGET, W_DOT_PHI, W_SQUARED, Relation, Side, Symbolic
from svmqp.teaching.typeset import Line, Part, Section, Typeset

_W, _PHI, _ZERO = Atom("variable", "w"), Atom("constant", "phi(x)", True), al.number(0)


def derive(formulation: Any, notation: str = "bishop", weights: bool = False) -> Derivation:
    """The mathematics of a formulation, derived from its statement.

    notation: "bishop" (a, t, y(x)) or "common" (α, y, f(x)).
    weights: show the sample weights sₙ and their sum W. Otherwise they are 1 and N.
    """
    return Derivation(Symbolic(as_formulation(formulation), weights), notation)


class Derivation(Typeset):
    """`sections` has the keys primal, lagrangian, stationarity, dual, kkt and recovery.

    `lagrangian`, `gradient` (∂L/∂v by name), `beta` (from ∂L/∂w = 0) and `rules` (a scalar's value at
    a free row, by the multiplier's name) are expressions for `algebra.evaluate`.
    """

    def __init__(self, symbolic: Symbolic, notation: str) -> None:
        self.symbolic, self.primal = symbolic, symbolic.primal
        self.multipliers = {name: Atom("variable", name, c.per_row) for name, c in self.primal.constraints.items()}
        self.lagrangian = al.times(al.number(-1 if self.primal.maximise else 1), self.primal.objective)
        for name, c in self.primal.constraints.items():
            signed = al.times(of(self.multipliers[name]), al.minus(c.left, c.right) if c.equality else c.room)
            summed = al.total(signed) if c.per_row else signed
            self.lagrangian = al.add(self.lagrangian, summed) if c.equality else al.minus(self.lagrangian, summed)
        self.gradient: dict[str, Expr] = {}
        self.beta: Expr | None = None
        self.rules: dict[str, tuple[str, Expr]] = {}
        sections = {
            "primal": Section("Primal", _statement(self.primal, [_W], boxes=False), self._unnamed()),
            "lagrangian": Section("Lagrangian", [Line(("L", "=", self.lagrangian))], self._multiplier_notes()),
            "stationarity": self._stationarity(),
            "dual": Section("Dual", _statement(symbolic.dual, [], boxes=True), []),
            "kkt": self._conditions(),
            "recovery": self._recovery(),
        }
        formulation = symbolic.formulation
        names = [*formulation.parameters, *(v.name for v in self.primal.variables + symbolic.dual.variables)]
        super().__init__(formulation.name, sections, notation, [*names, *self.multipliers])

    def _unnamed(self) -> list[str]:
        names = ", ".join(atom.name for atom in self.symbolic.unnamed.values())
        return [f"{names}: numbers that the statement works out from the data, outside CVXPY."] if names else []

    def _multiplier_notes(self) -> list[str]:
        if not self.multipliers:
            return ["The primal has no constraint, so the Lagrangian is its objective."]
        signs = {c.equality for c in self.primal.constraints.values()}
        kinds = ["that of an inequality is never negative"] * (False in signs)
        kinds += ["that of an equality may have either sign"] * (True in signs)
        return [f"Each constraint has a multiplier: {', and '.join(kinds)}."]

    def _stationarity(self) -> Section:
        lines, blocked = [], dict[str, list[str]]()
        for variable in [_W, *self.primal.variables]:
            try:
                if variable.name in self.symbolic.irregular:
                    raise NoDerivative("it is neither a scalar nor a vector with an entry for each row")
                parts = self._by_w() if variable == _W else self._by(variable)
                lines.append(Line((variable, "=", _ZERO, "so", *parts)))
            except NoDerivative as reason:
                blocked.setdefault(str(reason), []).append(variable.name)
        notes = [f"Not derived for {' or '.join(names)}: {reason}." for reason, names in blocked.items()]
        if any("polynomial" in reason for reason in blocked):
            notes.append("Write that term with a slack variable and constraints, and every step can be derived.")
        paired = {v.name for v in self.symbolic.dual.variables} <= self.multipliers.keys()
        if self.beta is not None and paired and al.minus(al.expanded(self.beta), al.expanded(self.symbolic.beta)):
            notes.append("The dual's kernel term has other coefficients than this w. Run check_dual on it.")
        return Section("Stationarity", lines, notes)

    def _by_w(self) -> tuple[Part, ...]:
        bend, pull = (al.derivative(self.lagrangian, term) for term in (W_SQUARED, W_DOT_PHI))
        if not bend or al.variables(bend):
            raise NoDerivative("the objective does not hold a constant multiple of its squared norm")
        self.beta = _positive_first(al.expanded(al.times(al.number(-0.5), pull, al.power(bend, -1))))
        return of(_W), "=", al.total(al.times(self.beta, of(_PHI)))

    def _by(self, variable: Atom) -> tuple[Part, ...]:
        self.gradient[variable.name] = slope = al.derivative(self.lagrangian, variable)
        if (value := al.solved(slope, variable)) is not None:
            return of(variable), "=", value
        return _equation(al.expanded(slope))

    def _conditions(self) -> Section:
        constraints = self.primal.constraints
        inequalities = {name: c for name, c in constraints.items() if not c.equality}
        groups: dict[str, list[tuple[Part, ...]]] = {
            "primal feasibility": [_relation(c) for c in constraints.values()],
            "dual feasibility": [],
            "complementarity": [
                (al.times(of(self.multipliers[name]), c.room), "=", _ZERO) for name, c in inequalities.items()
            ],
        }
        if signs := [part for name in inequalities for part in (",", of(self.multipliers[name]), ">=", _ZERO)]:
            groups["dual feasibility"] = [tuple(signs[1:])]
        lines = [Line(parts, "" if k else label) for label, rows in groups.items() for k, parts in enumerate(rows)]
        note = "These hold for every row n. With stationarity, they are necessary and sufficient for an optimum."
        return Section("KKT conditions", lines, [note if lines else "With no constraint, stationarity is all of them."])

    def _recovery(self) -> Section:
        beta, lines, notes = self.symbolic.beta, [], []
        scalars = [v for v in self.primal.variables if not v.per_row]
        for name, c in self.primal.constraints.items():
            if W_DOT_PHI in al.atoms(c.room) and (found := self._tight(name, c, scalars)):
                lines.append(found)
        bounded = any(not self.primal.constraints[name].equality for name in self.rules)
        if bounded and len(scalars) > 1:
            notes.append(f"There are {len(scalars)} unknowns, so it takes as many such rows, of different kinds.")
        if bounded:
            notes.append(
                "The sum runs over all support vectors. If no row qualifies, the KKT inequalities leave an "
                "interval, and its midpoint is taken."
            )
        if scalars and not self.rules:
            names = " and ".join(v.name for v in scalars)
            notes.append(f"No formula is derived for {names}. Each scalar is the dual's multiplier of that name.")
        if (decision := self._decision(scalars, of(Atom("expansion", args=(beta,))))) is None:
            notes.append("The decision function is not linear in its terms, so it is not shown.")
        else:
            lines.append(Line((of(Atom("constant", "y")), "(x)", "=", decision)))
        return Section("Recovery", lines, notes)

    def _tight(self, name: str, constraint: Relation, scalars: list[Atom]) -> Line | None:
        """Where a multiplier is strictly within its limits, its constraint is tight, which gives a scalar."""
        multiplier, room = self.multipliers[name], constraint.room
        when: tuple[Part, ...] = () if constraint.equality else (of(multiplier), ">", _ZERO)
        for slack in (v for v in self.primal.variables if v.per_row and v in al.atoms(constraint.room)):
            slope = self.gradient.get(slack.name, ())
            limits = [k for k, c in self.primal.constraints.items() if c.per_row and al.variables(c.room) == [slack]]
            value = al.solved(self.primal.constraints[limits[0]].room if limits else slope, slack)
            if value is None or len(limits) > 1:
                return None
            if limits:
                other = self.multipliers[limits[0]]
                rest = al.solved(slope, other) or ()
                if al.variables(rest) == [multiplier] and al.derivative(rest, multiplier) == al.number(-1) and when:
                    when = (_ZERO, "<", of(multiplier), "<", al.add(rest, of(multiplier)))
                else:
                    when = (*when, *[","] * bool(when), of(other), ">", _ZERO)
            room = al.substitute(room, {slack: value})
        unknown = min((v for v in scalars if v in al.atoms(room)), key=lambda v: v.name != "b", default=None)
        if unknown is None or (value := al.solved(room, unknown)) is None:
            return None
        if self.symbolic.formulation.task == "classification":
            value = al.with_unit_square(value, TARGET)
        value = _positive_first(tuple(sorted(value, key=_reading_order)))
        value = al.substitute(value, {W_DOT_PHI: of(Atom("expansion", "", True, (self.symbolic.beta,)))})
        self.rules[name] = unknown.name, value
        return Line((*when, *["so"] * bool(when), of(unknown), "=", value))

    def _decision(self, scalars: list[Atom], expansion: Expr) -> Expr | None:
        """The formulation's decision is a function of numbers, so its coefficients are found by trying it."""

        def at(x: Any) -> float:
            named = dict(zip((v.name for v in scalars), x[2:], strict=True))
            return float(self.symbolic.formulation.decision(x[:1], named, lambda: x[1:2])[0])

        terms = [expansion, of(DIAGONAL._replace(per_row=False)), *map(of, scalars)]
        with np.errstate(all="ignore"):
            offset, probe = at(np.zeros(len(terms))), np.linspace(-0.7, 1.9, len(terms))
            slopes = np.array([at(unit) - offset for unit in np.eye(len(terms))])
            if not np.isclose(at(probe), slopes @ probe + offset):
                return None
        return al.add(*(al.times(al.number(c), term) for c, term in zip(slopes, terms, strict=True)), al.number(offset))


def _reading_order(term: al.Term) -> tuple[bool, bool]:
    """The target first, and the model last."""
    return W_DOT_PHI in al.atoms((term,)), TARGET not in al.atoms((term,))


def _positive_first(expr: Expr) -> Expr:
    first = next((k for k, term in enumerate(expr) if term.coefficient > 0), 0)
    return expr[first : first + 1] + expr[:first] + expr[first + 1 :]


def _equation(expr: Expr) -> tuple[Part, ...]:
    """expr = 0, with the variables on the left and the constants on the right."""
    left = tuple(term for term in expr if al.variables((term,)))
    if left and left[0].coefficient < 0:
        return _equation(al.minus((), expr))
    if len(left) == 1 and (inner := left[0].powers[0][0]).kind == "sum" and len(left[0].powers) == 1:
        body = inner.args[0]
        if all(term.coefficient < 0 for term in body[:1]):
            flipped = al.times(al.number(-left[0].coefficient), al.total(al.minus((), body)))
            return _equation(al.add(al.minus(expr, left), flipped))
    scale = al.number(1 / left[0].coefficient if len(expr) == len(left) == 1 else 1)
    return al.times(scale, left), "=", _positive_first(al.minus(left, expr))


def _relation(c: Relation) -> tuple[Part, ...]:
    """With the model on the left or, failing that, the variables."""
    if c.equality and not (c.left and c.right):
        return _equation(c.room)
    left, right = ((W_DOT_PHI in al.atoms(side), bool(al.variables(side))) for side in (c.left, c.right))
    if right > left:
        return c.right, "=" if c.equality else ">=", c.left
    return c.left, "=" if c.equality else "<=", c.right


def _statement(side: Side, leading: list[Atom], boxes: bool) -> list[Line]:
    rows: list[tuple[tuple[Part, ...], bool]] = []
    floors = {c.right: c for c in side.constraints.values() if boxes and _limits(c, c.right, c.left)}
    ceilings = {c.left: c for c in side.constraints.values() if c.left in floors and _limits(c, c.left, c.right)}
    for c in side.constraints.values():
        if c.right in ceilings and floors[c.right] is c:
            rows.append(((c.left, "<=", c.right, "<=", ceilings[c.right].right), c.per_row))
        elif ceilings.get(c.left) is not c:
            rows.append((_relation(c), c.per_row))
    lines = [Line((side.objective,), "maximise" if side.maximise else "minimise", (*leading, *side.variables))]
    return lines + [Line((*parts, *["rows"] * each), "" if k else "subject to") for k, (parts, each) in enumerate(rows)]


def _limits(c: Relation, limited: Expr, limit: Expr) -> bool:
    """Whether an inequality only sets a limit on one of its sides."""
    return not c.equality and bool(al.variables(limited)) and all(c.per_row > v.per_row for v in al.variables(limit))
