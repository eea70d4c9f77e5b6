/* The demand that `size` plans for. */
#include "scenarios/parse/options.h"

static const Option size_rows[] = {
    {.name = "context",
     .type = OPTION_INTEGER,
     .unit = "TOKENS",
     .min = 1,
     .max = 2.0 * KVSIM_MAX_TOKENS,
     .help = "a request's prompt plus output (default: --max-model-len, or 8192)"},
    {.name = "concurrency",
     .type = OPTION_INTEGER,
     .min = 1,
     .max = 1e9,
     .default_text = "1",
     .help = "requests of that length to hold at once"},
};
const OptionGroup options_size = {"size", "Demand", NULL, size_rows, COUNT_OF(size_rows)};
