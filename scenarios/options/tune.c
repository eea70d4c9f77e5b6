/* What the tune command may change. */
#include "scenarios/parse/options.h"

static const Option rows[] = {
    {.name = "vary",
     .type = OPTION_TEXT,
     .flags = OPTION_REPEATABLE,
     .unit = "KEY=VALUES",
     .help = "search only these options and values, and the number of replicas: "
             "tensor-parallel-size=1,2,4 or replicas=1..8"},
    {.name = "fix",
     .type = OPTION_TEXT,
     .flags = OPTION_LIST | OPTION_REPEATABLE,
     .unit = "KEY[=VALUE]",
     .help = "keep an option as the scenario has it, or at this value: router, prefill-replicas=0"},
    {.name = "allow",
     .type = OPTION_CHOICE,
     .flags = OPTION_LIST | OPTION_REPEATABLE,
     .choices = "fp8-kv|fp8-weights",
     .help = "also try these, which can change the quality of the output"},
    {.name = "gpu-prices",
     .type = OPTION_TEXT,
     .flags = OPTION_LIST | OPTION_REPEATABLE,
     .unit = "GPU=PRICE",
     .help = "the GPUs to choose from, each with its price for an hour: h100-sxm=2.5,h200=3.5"},
};
const OptionGroup options_tune = {"tune", "The search", NULL, rows, COUNT_OF(rows)};
