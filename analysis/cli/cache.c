#include "analysis/studies/cache/cache.h"
#include "analysis/cli/command.h"
#include "analysis/studies/cache/charts.h"
#include "analysis/studies/cache/report.h"

const Command command_cache = {
    .name = "cache",
    .summary = "draw prefix hit rate against cache capacity, and find the working set",
    .arguments = "[SCENARIO.json]",
    .description =
        "Replays prefix identity alone on one cache: each request in turn looks up its prompt and "
        "then stores it. Nothing takes time, so no GPU is needed, and a --model only gives the KV "
        "layout. Exits 1 if "
        "--target-hit-rate is above the ceiling.",
    .examples = "kvsim cache --preset chat\n"
                "kvsim cache --trace trace.jsonl --kv-blocks 32000,160000 --policy "
                "lru,arc,predictive,belady\n"
                "kvsim cache --trace trace.jsonl --target-hit-rate 25%\n",
    .options =
        "cache input --block-size --model --hf-overrides --gpu --engine --max-num-batched-tokens "
        "--tensor-parallel-size --kv-cache-dtype --kv-groups --mamba-cache-mode "
        "--mamba-ssm-cache-dtype --disable-hybrid-kv-cache-manager policy plugin jobs output html",
    .takes_scenario = true,
    .study = cache_study,
    .render = cache_render,
    .page = &cache_page,
};
