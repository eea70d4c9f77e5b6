/* How a sweep is judged, divided and saved. Its points come from --vary. */
#include "scenarios/parse/options.h"

static const Option sweep_rows[] = {
    {.name = "metric",
     .type = OPTION_TEXT,
     .unit = "NAME",
     .default_text = "ttft_s.p95",
     .help = "the figure whose knee and frontier against cost are marked"},
    {.name = "shard",
     .type = OPTION_TEXT,
     .flags = OPTION_NO_ECHO,
     .unit = "I/N",
     .help = "do only share I of N, counting from 1; `kvsim merge` joins the results"},
    {.name = "checkpoint",
     .type = OPTION_PATH,
     .flags = OPTION_NO_ECHO,
     .help = "keep finished points here until the end, so that the same command resumes (default: "
             "the name of --out or --csv, with .partial)"},
};
const OptionGroup options_sweep = {"sweep", "Points", NULL, sweep_rows, COUNT_OF(sweep_rows)};

static const Option csv_rows[] = {
    {.name = "csv",
     .type = OPTION_PATH,
     .flags = OPTION_NO_ECHO,
     .help = "write a CSV row for each point and policy; - is standard output"},
};
const OptionGroup options_sweep_csv = {"sweep-csv", "Output", NULL, csv_rows, COUNT_OF(csv_rows)};
