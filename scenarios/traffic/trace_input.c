#include "scenarios/traffic/trace_input.h"

#include "sim/base/crew.h"
#include "sim/base/text.h"

typedef struct {
    const char *word;
    int64_t meaning;
} WordMeaning;

/* "auto", which no table lists, means 0. */
static int64_t chosen(const Scenario *scenario, const char *name, const WordMeaning *choices)
{
    while (choices->word != NULL && !scenario_is(scenario, name, choices->word)) {
        choices++;
    }
    return choices->meaning;
}

static const char *joined_columns(Arena *arena, const Scenario *scenario)
{
    size_t count = 0;
    const OptionValue *items = scenario_items(scenario, "columns", &count);
    Text text = {.arena = arena};
    for (size_t i = 0; i < count; i++) {
        text_add(&text, "%s%s", i > 0 ? "," : "", items[i].text);
    }
    return text.bytes;
}

bool trace_input_load(Arena *arena, const Scenario *scenario, const char *path, Trace **trace,
                      KvsimError *error)
{
    static const WordMeaning units[] = {
        {"s", NS_PER_S}, {"ms", 1000000}, {"us", 1000}, {"ns", 1}, {"days", 86400 * NS_PER_S},
        {NULL, 0}};
    static const WordMeaning turns[] = {
        {"whole", TRACE_TURNS_WHOLE}, {"increments", TRACE_TURNS_INCREMENTS}, {NULL, 0}};
    static const WordMeaning orders[] = {
        {"day-first", TRACE_DATES_DAY_FIRST}, {"month-first", TRACE_DATES_MONTH_FIRST}, {NULL, 0}};
    static const WordMeaning signature[] = {{"point", '.'}, {"comma", ','}, {NULL, 0}};

    size_t filter_count = 0;
    const OptionValue *filters = scenario_items(scenario, "where", &filter_count);
    const char **where = ARENA_ARRAY(arena, const char *, filter_count);
    for (size_t i = 0; i < filter_count; i++) {
        where[i] = filters[i].text;
    }
    const TraceOptions options = {
        .format = scenario_is(scenario, "trace-format", "auto")
                      ? NULL
                      : scenario_text(scenario, "trace-format"),
        .columns = joined_columns(arena, scenario),
        .time_unit_ns = chosen(scenario, "time-unit", units),
        .where = where,
        .where_count = filter_count,
        .skip_bad_rows = scenario_bool(scenario, "skip-bad-rows"),
        .hash_block_size = (int32_t)scenario_integer(scenario, "hash-block-size"),
        .turns = (TraceTurns)chosen(scenario, "turns", turns),
        .date_order = (TraceDateOrder)chosen(scenario, "date-order", orders),
        .decimal_mark = (char)chosen(scenario, "decimal-mark", signature),
        .threads = threads_or_processors(scenario_integer(scenario, "jobs")),
    };
    return trace_load(arena, path, &options, trace, error);
}
