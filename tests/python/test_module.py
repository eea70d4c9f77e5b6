"""The Python module, against the program that $KVSIM names."""

import json
import os
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path
from unittest import mock

import kvsim

# Ten requests, a second apart, of one prefill step and four decode steps.
TOY: kvsim.Result = {"prompt_tokens": 32, "output_tokens": 5, "count": 10, "rate": 1,
                     "arrivals": "even", "step_time": "10ms", "async_scheduling": False,
                     "policy": "lru"}


class ModuleTest(unittest.TestCase):
    def setUp(self) -> None:
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.folder = Path(folder.name)

    def test_keywords_become_options(self) -> None:
        result = kvsim.run(**TOY, kv_blocks=100, seed=None, from_="0s",
                           slo=["ttft_s.p95<=1", "tpot_s.p95<=1"])
        self.assertFalse(result["config"]["async_scheduling"])
        self.assertEqual(len(result["runs"][0]["slo"]), 2)
        (row,) = kvsim.table(result)
        self.assertEqual((row["policy"], row["requests.completed"]), ("lru", 10))
        self.assertAlmostEqual(row["latency_s.max"], 0.05)

    def test_a_dict_is_json_where_the_option_takes_that(self) -> None:
        workload = {"count": 7, "prompt_tokens": 10, "output_tokens": 2, "arrivals": {"rate": 1}}
        self.assertEqual(kvsim.call("trace stats", workload=workload)["requests"], 7)

    def test_a_sweep_has_a_row_for_each_run_and_each_failure(self) -> None:
        result = kvsim.sweep(**TOY, max_model_len=64,
                             vary={"kv_blocks": [1, 100], "replicas": range(1, 3)})
        rows = kvsim.table(result)
        self.assertEqual([(row["kv_blocks"], row["replicas"]) for row in rows],
                         [(1, 1), (1, 2), (100, 1), (100, 2)])
        self.assertEqual(["error" in row for row in rows], [True, True, False, False])
        self.assertEqual([row["frontier"] for row in rows[2:]], [True, False])

    def test_other_lists_make_tables_too(self) -> None:
        rows = kvsim.table(kvsim.run(**TOY, kv_blocks=100, replicas=2), "runs.replicas")
        self.assertEqual([(row["policy"], row["replica"], row["requests"]) for row in rows],
                         [("lru", 0, 5), ("lru", 1, 5)])
        self.assertIn("h200", [row["name"] for row in kvsim.table(kvsim.call("list gpus"))])

    def test_a_failed_check_is_a_result_and_bad_input_an_error(self) -> None:
        result = kvsim.headroom(kv_blocks=10, active_blocks=9, burst_blocks=5)
        self.assertIs(result["passed"], False)
        with self.assertRaisesRegex(kvsim.KvsimError, "kv-blocks"):
            kvsim.run(**TOY, kv_blokcs=100)
        with mock.patch.dict(os.environ, KVSIM=str(self.folder / "absent")):
            self.assertRaisesRegex(kvsim.KvsimError, "cannot run", kvsim.size)

    def test_file_names_stay_text(self) -> None:
        path = self.folder / "-a b;$(c).json"
        result = kvsim.run(**TOY, kv_blocks=100, out=path)
        self.assertEqual(json.loads(path.read_text()), result)
        self.assertIs(kvsim.compare(path, path)["passed"], True)

    def test_the_example_plots_a_sweep(self) -> None:
        example = Path(__file__).parents[2] / "examples/python/plot_sweep.py"
        plot = self.folder / "plot.png"
        subprocess.run([sys.executable, example, plot], check=True, stdout=subprocess.DEVNULL)
        self.assertEqual(plot.read_bytes()[:4], b"\x89PNG")


if __name__ == "__main__":
    unittest.main()
