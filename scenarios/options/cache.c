/* What the cache command measures. */
#include "scenarios/parse/options.h"

static const Option rows[] = {
    {.name = "kv-blocks",
     .type = OPTION_INTEGER,
     .flags = OPTION_LIST,
     .min = 1,
     .max = (double)KVSIM_MAX_BLOCKS,
     .help = "the capacities to try (default: a ladder up to where LRU levels off)"},
    {.name = "target-hit-rate",
     .type = OPTION_SHARE,
     .flags = OPTION_ABOVE_MIN,
     .help = "find the smallest capacity at which each policy reaches this (default: for LRU "
             "alone, 90% of the ceiling)"},
};
const OptionGroup options_cache = {"cache", "Capacities", NULL, rows, COUNT_OF(rows)};
