"""Saves a drift detector, and its verdicts on a sample of its reference data and on a shifted one."""

from alibi_detect.cd import KSDrift
from alibi_detect.saving import save_detector
from iris import ROWS, write_expected

detector = KSDrift(ROWS, p_val=0.05)
save_detector(detector, "drift")
samples = {"same": ROWS[::5], "drifted": ROWS[::5] + 2}
write_expected(**{name: {"rows": rows, "data": detector.predict(rows)["data"]} for name, rows in samples.items()})
