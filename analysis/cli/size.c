#include "analysis/studies/size/size.h"
#include "analysis/cli/command.h"
#include "analysis/studies/size/charts.h"
#include "analysis/studies/size/report.h"

const Command command_size = {
    .name = "size",
    .summary = "show where a GPU's memory goes, and how many GPUs a model needs",
    .arguments = "[SCENARIO.json]",
    .description =
        "Sizes a model's weights and KV cache. With --gpu it budgets that GPU's memory as "
        "the engine does at start-up, and exits 1 if it would refuse to start.",
    .examples = "kvsim size --model llama-3.1-8b --gpu h100-sxm\n"
                "kvsim size --model llama-3.1-70b --context 32768 --concurrency 64\n",
    .options = "size hardware !--kv-bytes-per-token engine --max-loras --num-speculative-tokens "
               "--num-lookahead-slots --max-total-tokens --enforce-eager !--data-parallel-lockstep "
               "output html",
    .takes_scenario = true,
    .study = size_study,
    .render = size_render,
    .page = &size_page,
};
