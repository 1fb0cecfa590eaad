"""The expression language of formulas and conditions. It is parsed, never evaluated as Python."""

import ast
import math
import operator
import re
import warnings
from collections.abc import Callable, Mapping
from functools import cache, reduce
from inspect import signature
from itertools import pairwise
from typing import Annotated, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray
from pydantic import AfterValidator

from upriver.model import conversions, equations
from upriver.model.errors import InputError, nearest
from upriver.model.input_use import InputUse
from upriver.model.readings import Level

LONGEST_EXPRESSION = 2000
DEEPEST_EXPRESSION = 100
LONGEST_WRITTEN_OUT = 1_000_000  # The longest tank table takes 140,000.
MOST_DECIMALS = 15

# What a register map indexes by address, as in `registers[100]`.
REGISTER_TABLES = ("registers", "coils", "deltas", "timedeltas")


class Reference(NamedTuple):
    """A channel that an expression reads. The rule supplies whatever is None."""

    channel: str
    device: str | None = None
    level: Level | None = None


OWN_VALUE = Reference("value")


def _unless_missing(pick: Callable[..., pl.Expr], winner: float) -> Callable[..., pl.Expr]:
    """Makes a minimum or maximum missing if either input is.

    A missing value becomes the infinity that is picked, and that is missing again.
    """
    return lambda a, b: pick(x.cast(pl.Float64).fill_null(winner) for x in (a, b))


FUNCTIONS: dict[str, Callable[..., pl.Expr]] = {
    "abs": lambda x: x.abs(),
    "sqrt": lambda x: x.sqrt(),
    "exp": lambda x: x.exp(),
    "ln": lambda x: x.log(),
    "log10": lambda x: x.log10(),
    "sin": lambda x: x.sin(),
    "cos": lambda x: x.cos(),
    "tan": lambda x: x.tan(),
    "atan2": lambda y, x: pl.arctan2(y, x),
    "radians": lambda x: x.radians(),
    "degrees": lambda x: x.degrees(),
    "floor": lambda x: x.floor(),
    "ceil": lambda x: x.ceil(),
    "round": lambda x, decimals=0: x.round(decimals),
    "min": _unless_missing(pl.min_horizontal, -math.inf),
    "max": _unless_missing(pl.max_horizontal, math.inf),
    "coalesce": lambda a, b: a.fill_null(b),
    "is_missing": lambda x: x.is_null(),
    "specific_conductance": equations.specific_conductance,
    "barometric_depth": equations.barometric_depth,
    "ph": equations.ph,
    "oxygen_solubility": equations.oxygen_solubility,
    "oxygen_saturation": equations.oxygen_saturation,
    "to_uint16": conversions.to_uint16,
    "to_int16": conversions.to_int16,
    "to_uint32": conversions.to_uint32,
    "to_int32": conversions.to_int32,
    "to_float32": conversions.to_float32,
    "bit_and": conversions.bit_and,
    "bit_or": conversions.bit_or,
    "bit_xor": conversions.bit_xor,
    "bit_not": conversions.bit_not,
    "has_bits": conversions.has_bits,
    "is_bit_set": conversions.is_bit_set,
    "between": conversions.between,
    "copy_sign": conversions.copy_sign,
    "current_to_ratio": conversions.current_to_ratio,
    "pressure_to_height": conversions.pressure_to_height,
    "height_to_volume": conversions.height_to_volume,
    "shaft_power": conversions.shaft_power,
}
_CONDITIONS = ("is_missing", "has_bits", "is_bit_set", "between")

_OPERATORS: dict[type[ast.AST], Callable[[pl.Expr, pl.Expr], pl.Expr]] = {
    ast.Add: operator.add, ast.Sub: operator.sub, ast.Mult: operator.mul,
    ast.Div: operator.truediv, ast.Mod: operator.mod, ast.Pow: operator.pow,
    ast.Lt: operator.lt, ast.LtE: operator.le, ast.Gt: operator.gt, ast.GtE: operator.ge,
    ast.Eq: operator.eq, ast.NotEq: operator.ne, ast.And: operator.and_, ast.Or: operator.or_,
}  # fmt: skip


class Expression:
    """A parsed formula or condition, and the channels that it reads."""

    def __init__(self, text: str) -> None:
        if len(text) > LONGEST_EXPRESSION:
            raise InputError(f"the expression is longer than {LONGEST_EXPRESSION} characters")
        self.text = text
        self.references: list[Reference] = []
        self._names: list[str] = []
        # Every name becomes `_0`, `_1`... so Python's parser never normalises or reserves one.
        source = re.sub(r"`([^`]+)`|(?<![\w.])[^\W\d]\w*", self._hide_name, text)
        try:
            with warnings.catch_warnings(action="ignore"):
                tree = ast.parse(" ".join(source.replace("^", "**").split()), mode="eval")
        except (SyntaxError, ValueError, RecursionError, MemoryError):
            raise InputError(
                f"cannot read the expression {text!r}; "
                "a name with spaces or punctuation goes in `backticks`"
            ) from None
        self._read_by: dict[ast.expr, Reference] = {}
        self._guards: dict[ast.AST, pl.Expr] = {}  # when each branch gives the result
        self._tree, self._compiled = tree.body, self._build(tree.body, 0)
        self.inputs = InputUse(tree.body, self._read_by, self._name)
        try:
            trial = self._select(dict.fromkeys(self.references, np.zeros(1)), 1, self._compiled)
        except pl.exceptions.PolarsError:
            raise InputError(f"{text!r} mixes numbers and conditions") from None
        self.is_condition = trial.dtype == pl.Boolean

    def evaluate(
        self, inputs: Mapping[Reference, NDArray[np.float64]], rows: int
    ) -> NDArray[np.float64]:
        """Computes the result for each row.

        NaN stands for missing, in and out. A condition gives 1 or 0.
        """
        return self._select(inputs, rows, self._compiled).cast(pl.Float64).to_numpy()

    def rows_using(
        self, inputs: Mapping[Reference, NDArray[np.float64]], rows: int
    ) -> dict[Reference, NDArray[np.bool_]]:
        """Tells which rows' results use each input. A branch that is not taken uses none."""
        used = {reference: np.zeros(rows, np.bool_) for reference in self.references}

        def visit(node: ast.AST, is_reached: NDArray[np.bool_]) -> None:
            if node in self._guards:
                is_taken = self._select(inputs, rows, self._guards[node]).fill_null(False)
                is_reached = is_reached & is_taken.to_numpy()
            if isinstance(node, ast.expr) and node in self._read_by:
                used[self._read_by[node]] |= is_reached
            for part in ast.iter_child_nodes(node):
                visit(part, is_reached)

        visit(self._tree, np.ones(rows, np.bool_))
        return used

    @property
    def has_branches(self) -> bool:
        return bool(self._guards)

    def _select(
        self, inputs: Mapping[Reference, NDArray[np.float64]], rows: int, result: pl.Expr
    ) -> pl.Series:
        # Polars divides a one-row frame and a longer one differently in the last bit, so there
        # are always two spare rows.
        columns = [
            pl.Series(str(index), np.append(inputs[reference], (1.0, 2.0)), nan_to_null=True)
            for index, reference in enumerate(self.references)
        ]
        frame = pl.DataFrame([pl.zeros(rows + 2, eager=True), *columns])
        return frame.with_columns(result=result)["result"].head(rows)

    def _hide_name(self, match: re.Match[str]) -> str:
        if match[0] in ("and", "or", "not", "if", "else"):
            return match[0]
        self._names.append(match[1] or match[0])
        return f" _{len(self._names) - 1} "

    def _name(self, hidden: str) -> str:
        if not re.fullmatch(r"_\d+", hidden) or int(hidden[1:]) >= len(self._names):
            raise InputError(f"in {self.text!r}, a name with a dot goes in `backticks`")
        return self._names[int(hidden[1:])]

    def _read(self, node: ast.expr, level: Level | None = None) -> pl.Expr:
        match node:
            case ast.Name(id=channel):
                reference = Reference(self._name(channel), None, level)
            case ast.Subscript(value=ast.Name(id=table), slice=ast.Constant(value=int(address))):
                reference = Reference(f"{self._name(table)}[{address}]", None, level)
            case ast.Attribute(value=ast.Name(id=device), attr=channel):
                name = self._name(channel) if channel.startswith("_") else channel
                reference = Reference(name, self._name(device), level)
            case _:
                raise InputError(f"in {self.text!r}, a channel is `channel` or `device`.`channel`")
        if reference not in self.references:
            self.references.append(reference)
        self._read_by[node] = reference
        return pl.col(str(self.references.index(reference)))

    def _build(self, node: ast.expr, depth: int) -> pl.Expr:
        if depth > DEEPEST_EXPRESSION:
            raise InputError(f"the expression is nested more than {DEEPEST_EXPRESSION} deep")

        def build(child: ast.expr) -> pl.Expr:
            built = self._build(child, depth + 1)
            # Some functions repeat their arguments, so each level of nesting multiplies the work.
            if len(str(built)) > LONGEST_WRITTEN_OUT:
                raise InputError(
                    "the expression nests more functions and conditions than the limit allows; "
                    "give a part of it a channel of its own"
                )
            return built

        match node:
            case ast.Constant(value=int() | float() as number) if number < 1e308:
                return pl.lit(float(number), pl.Float64)
            case ast.Name(id=hidden) if self._name(hidden) == "pi":
                return pl.lit(math.pi, pl.Float64)
            case ast.Name() | ast.Attribute():
                return self._read(node)
            case ast.Subscript(value=ast.Name(id=table)) if self._name(table) in REGISTER_TABLES:
                return self._read(node)
            case ast.UnaryOp(op=ast.USub(), operand=operand):
                return -build(operand)
            case ast.UnaryOp(op=ast.UAdd(), operand=operand):
                return build(operand)
            case ast.UnaryOp(op=ast.Not(), operand=operand):
                return ~build(operand)
            case ast.BinOp(left=left, op=op, right=right) if type(op) in _OPERATORS:
                return _defined(_OPERATORS[type(op)](build(left), build(right)))
            case ast.BoolOp(op=joint, values=parts):
                return reduce(_OPERATORS[type(joint)], map(build, parts))
            case ast.Compare(ops=ops) if all(type(op) in _OPERATORS for op in ops):
                sides = [build(side) for side in (node.left, *node.comparators)]
                pairs = zip(ops, sides, sides[1:], strict=False)
                return reduce(operator.and_, (_OPERATORS[type(op)](a, b) for op, a, b in pairs))
            case ast.IfExp(test=test, body=body, orelse=otherwise):
                condition = build(test)
                self._guards |= {body: condition, otherwise: ~condition}
                return pl.when(condition).then(build(body)).when(~condition).then(build(otherwise))
            case ast.Call(func=ast.Name(id=hidden), args=arguments, keywords=[]):
                name = self._name(hidden)
                if name in ("decoded", "corrected") and len(arguments) == 1:
                    return self._read(arguments[0], "decoded" if name == "decoded" else "corrected")
                if name == "height_to_volume":
                    heights, volumes = _tank_table(arguments[2:])
                    level = (build(argument) for argument in arguments[:2])
                    return _defined(FUNCTIONS[name](*level, heights, volumes))
                if name == "round" and len(arguments) > 1:
                    return _defined(FUNCTIONS[name](build(arguments[0]), _decimals(arguments[1:])))
                built = [build(argument) for argument in arguments]
                if name == "coalesce" and len(built) == 2:
                    self._guards[arguments[0]] = built[0].is_not_null()
                    self._guards[arguments[1]] = built[0].is_null()
                return _call(name, built)
        raise InputError(
            f"{self.text!r} may hold only numbers, channels, arithmetic, comparisons and functions"
        )


def _defined(number: pl.Expr) -> pl.Expr:
    # Polars sorts NaN above every number, so `sqrt(-1) > 5` would be true.
    return number.cast(pl.Float64).replace([math.nan, math.inf, -math.inf], None)


def _decimals(arguments: list[ast.expr]) -> int:
    match arguments:
        case [ast.Constant(value=int(decimals))] if decimals <= MOST_DECIMALS:
            return decimals
    raise InputError(f"round takes (x, decimals), with a whole number from 0 to {MOST_DECIMALS}")


def _tank_table(lists: list[ast.expr]) -> tuple[list[float], list[float]]:
    refusal = InputError(
        "height_to_volume takes (height, sensor_offset, [heights], [volumes]), "
        "with two equally long lists of at least two rising numbers"
    )
    try:
        heights, volumes = ([float(n) for n in ast.literal_eval(node)] for node in lists)
    except (ValueError, TypeError, OverflowError):
        raise refusal from None
    rising = all(a < b < math.inf for column in (heights, volumes) for a, b in pairwise(column))
    if not (rising and len(heights) == len(volumes) > 1):
        raise refusal
    return heights, volumes


def _call(name: str, arguments: list[pl.Expr]) -> pl.Expr:
    if name not in FUNCTIONS:
        raise InputError(f"there is no function {name!r}{nearest(name, FUNCTIONS)}")
    try:
        signature(FUNCTIONS[name]).bind(*arguments)
    except TypeError:
        wanted = ", ".join(signature(FUNCTIONS[name]).parameters)
        raise InputError(f"{name} takes ({wanted})") from None
    result = FUNCTIONS[name](*arguments)
    return result if name in _CONDITIONS else _defined(result)


parse_expression = cache(Expression)


def _condition(text: str) -> str:
    if not parse_expression(text).is_condition:
        raise InputError(f"{text!r} is not a condition such as value > 40")
    return text


Formula = Annotated[str, AfterValidator(lambda text: parse_expression(text).text)]
Condition = Annotated[str, AfterValidator(_condition)]
