#include "analysis/studies/headroom/headroom.h"
#include "analysis/cli/command.h"
#include "analysis/studies/headroom/charts.h"
#include "analysis/studies/headroom/report.h"

const Command command_headroom = {
    .name = "headroom",
    .summary = "find how many blocks to keep free for bursts",
    .arguments = "[SCENARIO.json]",
    .description =
        "Measures how far a replica's active blocks grow within each reaction window, splits the "
        "pool into baseline, reserve and slack, recommends watermarks, and tests them on the worst "
        "windows. It also works from figures alone. Exits 1 if the reserve does not fit.",
    .examples = "kvsim headroom --trace log.csv --model llama-3.1-8b --gpu h100-sxm --replicas 4\n"
                "kvsim headroom scenario.json --window 2s,90s --burst-percentile 99.9\n"
                "kvsim headroom --kv-blocks 120000 --active-blocks 62000 --burst-blocks 18000 "
                "--window 20s\n",
    .options = "headroom headroom-figures trace hardware policy input replay !slo output html jobs",
    .takes_scenario = true,
    .study = headroom_study,
    .render = headroom_render,
    .page = &headroom_page,
};
