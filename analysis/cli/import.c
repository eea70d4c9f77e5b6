#include "analysis/studies/import/import.h"
#include "analysis/cli/command.h"
#include "analysis/studies/import/report.h"

const Command command_import = {
    .name = "import",
    .summary = "make a scenario from a server's manifest, log, metrics or benchmark",
    .arguments = "FILE... --out SCENARIO.json",
    .description =
        "Takes any mix of these, for vLLM or SGLang: a manifest, Helm values, a --config file or "
        "a launch line; a start-up log; scrapes of /metrics or a saved Prometheus query; a "
        "benchmark's summary. It says what came from where, what it assumed and what it lacks. "
        "Options given here win over the files. It opens no connection and stores no secret.",
    .examples = "kvsim import deployment.yaml server.log before.prom after.prom --out server.json\n"
                "kvsim import before.prom after.prom --interval 10m --gpu h200 --out server.json\n",
    .options = "import hardware engine --replicas --router --gpu-price --prefill-replicas output",
    .min_arguments = 1,
    .max_arguments = 2000,
    .study = import_study,
    .render = import_render,
};
