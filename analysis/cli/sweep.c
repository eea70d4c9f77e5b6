#include "analysis/studies/sweep/sweep.h"
#include "analysis/cli/command.h"
#include "analysis/cli/console.h"
#include "analysis/studies/sweep/charts.h"
#include "analysis/studies/sweep/report.h"

static bool sweep_aloud(const Study *study, cJSON **result, KvsimError *error)
{
    return sweep_study(study, scenario_bool(study->scenario, "quiet") ? NULL : console_note, result,
                       error);
}

const Command command_sweep = {
    .name = "sweep",
    .summary = "try every combination of some options, and mark the knee and the frontier",
    .arguments = "[SCENARIO.json]",
    .description =
        "Replays the requests at each combination of the values that --vary gives, under each "
        "policy. A point that cannot run is reported, and the rest go on. With --out or --csv, an "
        "interrupted sweep resumes when the same command is given again.",
    .examples =
        "kvsim sweep scenario.json --vary kv-blocks=1000..64000:x2\n"
        "kvsim sweep scenario.json --vary gpu=h100-sxm,h200 --vary replicas=1..8 --csv out.csv\n"
        "kvsim sweep scenario.json --vary rate-scale=0.5..4:0.25 --shard 2/8 --out part-2.json\n",
    .options =
        "vary sweep --gpu-prices trace hardware policy input replay output html sweep-csv jobs",
    .takes_scenario = true,
    .study = sweep_aloud,
    .render = sweep_render,
    .page = &sweep_page,
};

const Command command_merge = {
    .name = "merge",
    .summary = "join the shards of a sweep",
    .arguments = "PART.json ...",
    .description = "Gives the very result that one process would have. Exits 2 if a shard is "
                   "missing, repeated or from another sweep.",
    .examples = "kvsim merge part-*.json --out sweep.json --csv sweep.csv\n",
    .options = "output html sweep-csv",
    .min_arguments = 1,
    .max_arguments = SIZE_MAX,
    .study = merge_study,
    .render = sweep_render,
};
