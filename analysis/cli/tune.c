#include "analysis/studies/tune/tune.h"
#include "analysis/cli/command.h"
#include "analysis/studies/tune/charts.h"
#include "analysis/studies/tune/report.h"

const Command command_tune = {
    .name = "tune",
    .summary = "find the cheapest deployment that meets an SLO, and the command that starts it",
    .arguments = "[SCENARIO.json]",
    .description =
        "Searches parallelism, the split of prefill from decode, replicas, batch limits, the "
        "queue's order, the router, CPU offload and, given prices, the GPU. It confirms the best "
        "on the whole trace and at both ends of the step times' error, and says what it saves "
        "against the scenario as given. Exits 1 if nothing meets the SLO.",
    .examples = "kvsim tune scenario.json --slo 'ttft_s.p95<=2' --slo 'tpot_s.p95<=50ms'\n"
                "kvsim tune scenario.json --gpu-prices h100-sxm=2.5,h200=3.5 --allow fp8-kv\n"
                "kvsim tune scenario.json --fix router,prefill-replicas\n"
                "kvsim tune scenario.json --vary tensor-parallel-size=1,2,4 --vary replicas=1..8\n",
    .options = "tune rejections slo trace hardware policy input replay output html jobs",
    .takes_scenario = true,
    .study = tune_study,
    .render = tune_render,
    .page = &tune_page,
};
