/* What the compare command judges, and where its reports go. */
#include "scenarios/parse/options.h"

static const Option rows[] = {
    {.name = "tolerance",
     .type = OPTION_TEXT,
     .flags = OPTION_LIST | OPTION_REPEATABLE,
     .unit = "METRIC=AMOUNT",
     .help = "how much worse a metric may get: ttft_s.p95=5%, ttft_s=50ms, all=10% or "
             "evictions=off; given both a percentage and an amount, the larger counts"},
    {.name = "base-policy",
     .type = OPTION_TEXT,
     .unit = "NAME",
     .help = "judge against this policy of the base alone (default: each against its namesake)"},
    {.name = "new-policy",
     .type = OPTION_TEXT,
     .unit = "NAME",
     .help = "judge this policy of the new result alone"},
    {.name = "allow-different",
     .type = OPTION_CHOICE,
     .flags = OPTION_LIST | OPTION_REPEATABLE,
     .choices = "settings|trace",
     .help = "compare results even though these differ"},
    {.name = "markdown",
     .type = OPTION_PATH,
     .flags = OPTION_NO_ECHO,
     .help = "write the verdict as Markdown, for a pull request"},
    {.name = "junit",
     .type = OPTION_PATH,
     .flags = OPTION_NO_ECHO,
     .help = "write a test case for each check as JUnit XML"},
};
const OptionGroup options_compare = {"compare", "The gate", NULL, rows, COUNT_OF(rows)};
