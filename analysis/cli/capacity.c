#include "analysis/studies/capacity/capacity.h"
#include "analysis/cli/command.h"
#include "analysis/studies/capacity/charts.h"
#include "analysis/studies/capacity/report.h"

const Command command_capacity = {
    .name = "capacity",
    .summary = "find the fewest replicas or blocks, or the most load, that meets an SLO",
    .arguments = "[SCENARIO.json]",
    .description =
        "Replays the requests at one size after another until it has the last that meets every "
        "--slo, with no request rejected and no queue still growing at the end. It does so for "
        "each policy, and again at both ends of the step times' error. Exits 1 if the SLO is out "
        "of reach.",
    .examples =
        "kvsim capacity --trace log.csv --model llama-3.1-8b --gpu h100-sxm --slo 'ttft_s.p95<=2'\n"
        "kvsim capacity scenario.json --slo 'ttft_s.p95<=2' --find rate-scale --slo-window 15m\n"
        "kvsim capacity scenario.json --vary gpu=h100-sxm,h200 --gpu-prices "
        "h100-sxm=2.5,h200=3.5\n",
    .options = "capacity rejections slo trace hardware policy vary input replay output html jobs",
    .takes_scenario = true,
    .study = capacity_study,
    .render = capacity_render,
    .page = &capacity_page,
};
