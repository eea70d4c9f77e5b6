/* What is compared, and what counts as good service. */
#include "scenarios/parse/options.h"

static const Option policy_rows[] = {
    {.name = "policy",
     .type = OPTION_TEXT,
     .flags = OPTION_LIST,
     .unit = "NAME",
     .default_text = "lru,fifo,predictive",
     .help =
         "the policies to compare, from `kvsim list policies`; NAME:key=value changes a component "
         "or a parameter"},
};
const OptionGroup options_policy = {"policy", "Policies", "replay", policy_rows,
                                    COUNT_OF(policy_rows)};

static const Option slo_rows[] = {
    {.name = "slo",
     .type = OPTION_TEXT,
     .flags = OPTION_LIST | OPTION_REPEATABLE,
     .unit = "LIMIT",
     .help = "a service objective, such as 'ttft_s.p95<=2' or 'tpot_s.p99<=50ms'; goodput counts "
             "the requests within the limits"},
};
const OptionGroup options_slo = {"slo", "Policies", "replay", slo_rows, COUNT_OF(slo_rows)};

static const Option seed_rows[] = {
    {.name = "seed", .type = OPTION_INTEGER, .default_text = "0", .help = "for all that is random"},
};
const OptionGroup options_seed = {"seed", "Policies", "input replay", seed_rows,
                                  COUNT_OF(seed_rows)};
