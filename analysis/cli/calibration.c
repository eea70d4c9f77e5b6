#include "analysis/cli/command.h"
#include "analysis/studies/calibration/charts.h"
#include "analysis/studies/calibration/report.h"
#include "analysis/studies/calibration/studies.h"

const Command command_calibrate = {
    .name = "calibrate",
    .summary = "fit step times to a real server's measurements",
    .arguments = "[SCENARIO.json] --out PROFILE.json",
    .description = "Replays a trace that has observed timings, or the loads that --observed gives, "
                   "until the step times reproduce what was measured. Give the engine options that "
                   "the server had. Other commands take the result as --profile.",
    .examples =
        "kvsim calibrate --trace timed.jsonl --model llama-3.1-8b --gpu l40s --out l40s.json\n"
        "kvsim calibrate chat.json --observed clients=16,tpot_s.mean=21ms --out chat-steps.json\n",
    .options = CALIBRATE_OPTIONS,
    .takes_scenario = true,
    .study = calibrate_study,
    .render = calibrate_render,
    .page = &calibration_page,
};

const Command command_validate = {
    .name = "validate",
    .summary = "compare a replay with a real server's measurements",
    .arguments = "[SCENARIO.json]",
    .description =
        "Shows simulated against observed TTFT, TPOT and latency. Exits 1 if a mean, a "
        "p95, the per-request latency error or an --observed figure is past its tolerance.",
    .examples =
        "kvsim validate --trace timed.jsonl --profile l40s.json --rows 150: --tolerance 2%\n",
    .options = VALIDATE_OPTIONS,
    .takes_scenario = true,
    .study = validate_study,
    .render = validate_render,
    .page = &calibration_page,
};
