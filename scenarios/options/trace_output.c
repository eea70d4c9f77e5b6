/* How a trace is written. */
#include "scenarios/parse/options.h"

static const Option rows[] = {
    {.name = "out",
     .type = OPTION_PATH,
     .flags = OPTION_NO_ECHO,
     .help = "the trace to write; - is standard output, and a name that ends in .gz is compressed"},
    {.name = "format",
     .alias = "out-format",
     .type = OPTION_CHOICE,
     .choices = "native|jsonl|csv|mooncake",
     .default_text = "native",
     .help = "what to write; native is CSV if the name ends in .csv, and otherwise JSON Lines"},
    {.name = "out-hash-block-size",
     .type = OPTION_INTEGER,
     .unit = "TOKENS",
     .min = 1,
     .max = KVSIM_MAX_TOKENS,
     .help = "write identity as a hash id for every so many tokens (default: 512 for mooncake; a "
             "native file keeps it exact)"},
    {.name = "save-workload",
     .type = OPTION_PATH,
     .flags = OPTION_NO_ECHO,
     .help = "write the workload's description, to edit or to share"},
};
const OptionGroup options_trace_output = {"trace-output", "Output", NULL, rows, COUNT_OF(rows)};
