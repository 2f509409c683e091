"""Says exactly what a model was given, row by row."""

import numpy as np


def describe(value):
    if isinstance(value, np.ndarray):
        # The width of a string array is that of its longest element, whoever sent that.
        kinds = [value.dtype[name] for name in value.dtype.names or []] or [value.dtype]
        names = " ".join(kind.kind if kind.kind in "US" else kind.name for kind in kinds)
        return f"array of {names} {value.tolist()!r}"
    return f"{type(value).__name__} {value!r}"


def mirror(given):
    """A list with a text for each row, or one text for what has no rows."""
    if hasattr(given, "columns"):
        labels = None if type(given.index).__name__ == "RangeIndex" else given.index.tolist()
        columns = [(name, given.iloc[:, at]) for at, name in enumerate(given.columns)]
        return [
            f"{labels and labels[row]} {[(name, str(column.dtype), describe(column.iloc[row])) for name, column in columns]}"
            for row in range(len(given))
        ]
    if isinstance(given, dict):
        columns = {name: mirror(column) for name, column in given.items()}
        lengths = {len(column) if isinstance(column, list) else None for column in columns.values()}
        if len(lengths) != 1 or None in lengths:
            return repr(columns)
        return [repr(dict(zip(columns, row))) for row in zip(*columns.values())]
    if isinstance(given, np.ndarray) and given.ndim > 0:
        return [describe(given[row : row + 1]) for row in range(len(given))]
    return [describe(row) for row in given] if isinstance(given, list) else describe(given)


def mirror_tensors(tensors):
    """The same for named arrays, always as an array of texts with one column."""
    rows = mirror(tensors)
    return np.array(rows if isinstance(rows, list) else [rows], dtype=object).reshape(-1, 1)
