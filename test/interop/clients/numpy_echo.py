"""Sends numpy's own files to an echoing model, and reports whether numpy reads the same arrays from each reply."""

import io
import json
import sys
from urllib.request import Request, urlopen

import numpy as np

url = json.loads(sys.argv[1])["url"]


def echo(media_type, write):
    file = io.BytesIO()
    write(file)
    with urlopen(Request(url, file.getvalue(), {"Content-Type": media_type, "Accept": media_type})) as reply:
        return np.load(io.BytesIO(reply.read()), allow_pickle=False)


def compare(sent, got):
    same_type = got.dtype.kind == "U" if sent.dtype.kind == "U" else got.dtype == sent.dtype.newbyteorder("=")
    is_equal = same_type and np.array_equal(sent, got, equal_nan=sent.dtype.kind == "f")
    return "equal" if is_equal else f"sent {sent!r}, got {got!r}"


def npy(array, version=None):
    return compare(array, echo("application/x-npy", lambda file: np.lib.format.write_array(file, array, version)))


def npz(save):
    got = echo("tensor/npz", lambda file: save(file, **ARRAYS))
    return next((fault for name in ARRAYS if (fault := compare(ARRAYS[name], got[name])) != "equal"), "equal")


def extremes(dtype):
    if dtype.startswith("float"):
        return np.array([[np.finfo(dtype).max, np.finfo(dtype).tiny], [0.1, np.nan], [-np.inf, 3]], dtype)
    return np.array([[np.iinfo(dtype).min, np.iinfo(dtype).max], [0, 1], [2, 3]], dtype)


NUMBERS = [f"{kind}{bits}" for kind in ("int", "uint") for bits in (8, 16, 32, 64)] + ["float16", "float32", "float64"]
ARRAYS = {dtype: extremes(dtype) for dtype in NUMBERS}
ARRAYS["bool"] = np.array([[True], [False], [True]])
ARRAYS["text"] = np.array([["São Paulo"], ["東京"], [""]])
cube = np.arange(24, dtype="float32").reshape(2, 3, 4)

report = {name: npy(array) for name, array in ARRAYS.items()}
report |= {f"version {major}": npy(cube, (major, 0)) for major in (1, 2, 3)}
report |= {"Fortran order": npy(np.asfortranarray(cube)), "big-endian": npy(cube.astype(">f4"))}
report |= {"npz": npz(np.savez), "compressed npz": npz(np.savez_compressed)}
print(json.dumps(report))
