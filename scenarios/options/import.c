/* What `import` is told beside its files, and what it hands on to `validate`. */
#include "scenarios/parse/options.h"

static const Option import_rows[] = {
    {.name = "out",
     .type = OPTION_PATH,
     .flags = OPTION_NO_ECHO,
     .help = "write the scenario to this file"},
    {.name = "interval",
     .type = OPTION_TIME,
     .flags = OPTION_ABOVE_MIN | OPTION_NO_ECHO,
     .max = 1e9,
     .help = "the time from the first scrape to the last, or a lone scrape's uptime (default: "
             "their timestamps, or else the times of their files)"},
};
const OptionGroup options_import = {"import", "Import", NULL, import_rows, COUNT_OF(import_rows)};

static const Option server_rows[] = {
    {.name = "server-metrics",
     .type = OPTION_JSON,
     .help = "a server's own histograms, hit rate, KV usage and preemptions, as `kvsim import` "
             "writes them, to show beside the replay"},
};
const OptionGroup options_server = {"server", "Measurements", NULL, server_rows,
                                    COUNT_OF(server_rows)};
