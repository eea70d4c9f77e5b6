/* --plugin. Groups stand in the order of their files' paths, and this one ends a run's `config`. */
#include "scenarios/parse/options.h"

static const Option rows[] = {
    {.name = "plugin",
     .type = OPTION_PATH,
     .flags = OPTION_REPEATABLE,
     .help = "a shared object with policies or routers of your own, for --policy and --router"},
};
const OptionGroup options_plugin = {"plugin", "Policies", "replay", rows, COUNT_OF(rows)};
