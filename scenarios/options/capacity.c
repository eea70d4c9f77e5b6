/* What the capacity command looks for, and what it accepts. */
#include "scenarios/parse/options.h"

static const Option rows[] = {
    {.name = "find",
     .type = OPTION_CHOICE,
     .choices = "replicas|kv-blocks|rate-scale|max-concurrency|clients|sessions",
     .default_text = "replicas",
     .help = "the fewest replicas or blocks, or the highest rate, concurrency cap, number of "
             "closed-loop clients or number of conversations at once, that meets every SLO"},
    {.name = "slo-window",
     .type = OPTION_TIME,
     .min = 0.001,
     .max = 1e9,
     .help = "demand the SLO of the requests that arrive in every window of this length in the "
             "trace, as well as of all of them"},
    {.name = "gpu-prices",
     .type = OPTION_TEXT,
     .flags = OPTION_LIST | OPTION_REPEATABLE,
     .unit = "GPU=PRICE",
     .help = "of each GPU that --vary names, for an hour: h100-sxm=2.5,h200=3.5"},
};
const OptionGroup options_capacity = {"capacity", "The search", NULL, rows, COUNT_OF(rows)};

static const Option rejection_rows[] = {
    {.name = "max-rejected",
     .type = OPTION_SHARE,
     .default_text = "0",
     .help = "the share of requests that may be rejected or time out while the SLO counts as met"},
};
const OptionGroup options_rejections = {"rejections", "The search", NULL, rejection_rows,
                                        COUNT_OF(rejection_rows)};
