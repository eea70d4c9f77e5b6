#include "analysis/studies/compare/tolerances.h"

#include <string.h>

#include "scenarios/parse/quantity.h"
#include "sim/base/text.h"

/* The closer naming wins, whatever the order. */
typedef enum {
    UNNAMED,
    BY_ALL,
    BY_FAMILY, /* ttft_s */
    BY_PATH    /* ttft_s.p95 */
} Naming;

typedef struct {
    Rule rule;
    Naming naming;
    bool is_off;
} Draft;

/* Only its own path turns on a metric, and `all` never excuses a lost request. */
static Naming naming_of(const Metric *metric, const char *name)
{
    const size_t length = strlen(name);
    if (strcmp(metric->path, name) == 0) {
        return BY_PATH;
    }
    if ((metric->flags & METRIC_GATED) == 0) {
        return UNNAMED;
    }
    if (strncmp(metric->path, name, length) == 0 && metric->path[length] == '.') {
        return BY_FAMILY;
    }
    return strcmp(name, "all") == 0 && (metric->flags & METRIC_LOSS) == 0 ? BY_ALL : UNNAMED;
}

static bool set_amount(Draft *draft, const char *amount, KvsimError *error)
{
    Tolerance *tolerance = &draft->rule.tolerance;
    const bool is_relative = strchr(amount, '%') != NULL;
    const OptionType type = draft->rule.metric->type;
    double *value = is_relative ? &tolerance->relative : &tolerance->absolute;
    draft->is_off = strcmp(amount, "off") == 0;
    if (draft->is_off) {
        return true;
    }
    const OptionType read_as = is_relative           ? OPTION_SHARE
                               : type == OPTION_TIME ? OPTION_TIME
                                                     : OPTION_NUMBER;
    if (!quantity_parse(read_as, amount, value, error)) {
        return false;
    }
    if (!is_relative && *value != 0 && draft->naming == BY_ALL) {
        return FAIL(error, "metrics differ in their units, so `all` takes a percentage");
    }
    if (!is_relative && type == OPTION_SHARE && *value > 1) {
        return FAIL(error, "this metric runs from 0 to 1: write 0.01 for one point, or 1%% for a "
                           "hundredth of the base figure");
    }
    return *value >= 0 ||
           FAIL(error, "a tolerance is never negative: kvsim knows which direction is worse");
}

static bool apply(Arena *arena, Draft *drafts, size_t count, const char *text, KvsimError *error)
{
    const char *equals = strchr(text, '=');
    if (equals == NULL && strchr(text, '%') == NULL) {
        return FAIL(error, "write it as ttft_s.p95=5%%, ttft_s.p95=50ms or ttft_s.p95=off");
    }
    const char *name = equals != NULL ? text_copy(arena, text, (size_t)(equals - text)) : "all";
    bool is_known = false;
    for (Draft *draft = drafts; draft < drafts + count; draft++) {
        const Naming naming = naming_of(draft->rule.metric, name);
        is_known |= naming != UNNAMED;
        if (naming == UNNAMED || naming < draft->naming) {
            continue;
        }
        if (naming > draft->naming) {
            *draft = (Draft){{.metric = draft->rule.metric, .is_named = naming == BY_PATH},
                             .naming = naming};
        }
        if (!set_amount(draft, equals != NULL ? equals + 1 : text, error)) {
            return false;
        }
    }
    return is_known || metric_find(arena, name, error) != NULL;
}

bool tolerances_read(Arena *arena, const Scenario *options, Rules *rules, KvsimError *error)
{
    size_t count = 0;
    const Metric *metrics = metrics_all(&count);
    Draft *drafts = ARENA_ARRAY(arena, Draft, count);
    for (size_t i = 0; i < count; i++) {
        drafts[i] = (Draft){{.metric = &metrics[i], .tolerance = metrics[i].tolerance},
                            .is_off = (metrics[i].flags & METRIC_GATED) == 0};
    }
    size_t given = 0;
    const OptionValue *items = scenario_items(options, "tolerance", &given);
    for (size_t i = 0; i < given; i++) {
        if (!apply(arena, drafts, count, items[i].text, error)) {
            error_prefix(error, "--tolerance %.60s", items[i].text);
            return false;
        }
    }
    *rules = (Rules){0};
    for (size_t i = 0; i < count; i++) {
        if (!drafts[i].is_off) {
            VECTOR_PUSH(arena, rules, drafts[i].rule);
        }
    }
    return true;
}
