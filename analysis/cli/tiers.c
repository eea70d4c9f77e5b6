#include "analysis/studies/tiers/tiers.h"
#include "analysis/cli/command.h"
#include "analysis/studies/tiers/charts.h"
#include "analysis/studies/tiers/report.h"

const Command command_tiers = {
    .name = "tiers",
    .summary = "find how much DRAM and flash would help, and how fast they must be",
    .arguments = "[SCENARIO.json]",
    .description =
        "Replays the requests with CPU offload, local flash and shared flash at many sizes, and "
        "recommends the cheapest stack that meets the hit rate and any --slo, or says that "
        "recomputing is the better buy. It also works from figures alone. Exits 1 if no stack will "
        "do.",
    .examples =
        "kvsim tiers --trace log.jsonl --model llama-3.1-8b --gpu h100-sxm --replicas 8\n"
        "kvsim tiers scenario.json --target-hit-rate 30% --slo 'ttft_s.p95<=2' --gpu-price 2.5\n"
        "kvsim tiers --model llama-3.1-70b --contexts 5000 --context-tokens 8000 --reuse 40%\n",
    .options = "tiers tiers-figures rejections trace hardware policy input replay output html jobs",
    .takes_scenario = true,
    .study = tiers_study,
    .render = tiers_render,
    .page = &tiers_page,
};
