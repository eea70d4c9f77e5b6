"""Plot p95 TTFT against the size of the KV pool, for each policy.

Usage: python3 plot_sweep.py PLOT.png
"""

import sys

import matplotlib.pyplot as pyplot
import pandas

import kvsim


def plot_sweep(path: str) -> None:
    result = kvsim.sweep(preset="chat", count=1000, rate=20, model="llama-3.1-8b", gpu="h100-sxm",
                         policy=["lru", "predictive"],
                         vary={"kv_blocks": [1500, 2000, 3000, 5000, 10000]})
    frame = pandas.DataFrame(kvsim.table(result))
    figure, axes = pyplot.subplots()
    for policy, runs in frame.groupby("policy"):
        axes.plot(runs["kv_blocks"], runs["ttft_s.p95"], marker="o", label=policy)
    axes.set(xlabel="KV blocks", ylabel="p95 TTFT (s)", yscale="log")
    axes.legend()
    figure.savefig(path)
    print(result["summary"])


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    plot_sweep(sys.argv[1])
