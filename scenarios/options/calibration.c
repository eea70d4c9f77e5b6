/* What `calibrate` fits to and `validate` judges by. */
#include "scenarios/parse/options.h"

static const Option evidence_rows[] = {
    {.name = "observed",
     .type = OPTION_TEXT,
     .flags = OPTION_REPEATABLE,
     .unit = "KEY=VALUE,...",
     .help = "a load and what was measured under it, such as rate=2,latency_s.p95=8.5 or "
             "clients=16,tpot_s.mean=21ms (default: the trace's own timings)"},
    {.name = "rows",
     .type = OPTION_TEXT,
     .unit = "FIRST:END",
     .help = "use the timings of these rows alone, counted from 0 and without END, such as :150 "
             "or 150: (all rows are still replayed)"},
};
const OptionGroup options_evidence = {"evidence", "Measurements", NULL, evidence_rows,
                                      COUNT_OF(evidence_rows)};

static const Option calibrate_rows[] = {
    {.name = "out",
     .type = OPTION_PATH,
     .flags = OPTION_NO_ECHO,
     .help = "write the profile to this file"},
};
const OptionGroup options_calibrate = {"calibrate", "Profile", NULL, calibrate_rows,
                                       COUNT_OF(calibrate_rows)};

static const Option validate_rows[] = {
    {.name = "tolerance",
     .type = OPTION_TEXT,
     .flags = OPTION_REPEATABLE | OPTION_LIST,
     .unit = "[FIGURE=]SHARE",
     .help = "the error past which it exits 1, for every judged figure or for one, such as "
             "ttft_s.p95=5% (default: 10%)"},
};
const OptionGroup options_validate = {"validate", "Verdict", NULL, validate_rows,
                                      COUNT_OF(validate_rows)};
