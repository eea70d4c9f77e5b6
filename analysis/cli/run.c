#include "analysis/studies/run/run.h"
#include "analysis/cli/command.h"
#include "analysis/studies/run/charts.h"
#include "analysis/studies/run/report.h"

const Command command_run_policies = {
    .name = "run",
    .summary = "replay a trace under each policy",
    .arguments = "[SCENARIO.json]",
    .description = "Replays the requests on a simulated fleet, once for each policy, and shows the "
                   "policies side by side. A scenario file is a JSON object of these options, with "
                   "_ for -, and flags win over it. Sizes and times take units: 80GiB, 500ms.",
    .examples = "kvsim run --preset chat --model llama-3.1-8b --gpu h100-sxm\n"
                "kvsim run --trace log.csv --model llama-3.1-8b --gpu h100-sxm --replicas 4\n"
                "kvsim run --trace log.csv --kv-blocks 2000 --step-time 20ms --policy lru --json\n"
                "kvsim run scenario.json --slo 'ttft_s.p95<=2' --out result.json\n",
    .options = "trace hardware policy repeat input replay output html requests looks jobs",
    .takes_scenario = true,
    .study = run_study,
    .render = run_render,
    .page = &run_page,
};
