#include "analysis/studies/compare/compare.h"
#include "analysis/cli/command.h"
#include "analysis/studies/compare/charts.h"
#include "analysis/studies/compare/report.h"

const Command command_compare = {
    .name = "compare",
    .summary = "fail on a regression between two results",
    .arguments = "BASE.json NEW.json",
    .description =
        "Judges two results of `run`, of `sweep` or of `cache`, metric by metric. Exits 1 if one "
        "got "
        "worse by more than its tolerance, if more requests were rejected, or if a policy is "
        "missing. Exits 2 if the results come from different settings or a different trace. "
        "Results of `run --repeat N` are paired seed by seed, and a change that chance explains "
        "passes.",
    .examples = "kvsim compare base.json new.json\n"
                "kvsim compare base.json new.json --tolerance ttft_s.p95=5% --markdown gate.md\n"
                "kvsim compare result.json result.json --base-policy lru --new-policy predictive\n",
    .options = "compare output html",
    .min_arguments = 2,
    .max_arguments = 2,
    .study = compare_study,
    .render = compare_render,
    .page = &compare_page,
};
