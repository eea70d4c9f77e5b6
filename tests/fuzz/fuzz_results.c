/* The stored results that compare and merge read, through to every report. The input is a JSON list
 * of them; a text that is not goes to --vary and --shard. */
#include <string.h>

#include "analysis/studies/compare/compare.h"
#include "analysis/studies/compare/report.h"
#include "analysis/studies/sweep/report.h"
#include "analysis/studies/sweep/shard.h"
#include "analysis/studies/sweep/sweep.h"
#include "scenarios/parse/axis.h"
#include "tests/fuzz/fuzz.h"

enum {
    MAX_RESULTS = 4
};

static void require_plain_text(const char *text)
{
    for (; *text != '\0'; text++) {
        REQUIRE((unsigned char)*text >= ' ' || *text == '\n');
    }
}

static void compare(Arena *arena, const StoredResult *base, const StoredResult *candidate)
{
    cJSON *result = NULL;
    if (!compare_results(arena, scenario_create(arena, "compare"), base, candidate, &result,
                         &(KvsimError){0})) {
        return;
    }
    Page page = page_of(arena, false);
    compare_render(&page, result);
    require_plain_text(text_string(&page.text));
    require_plain_text(compare_markdown(arena, result));
    const char *xml = compare_junit(arena, result);
    require_plain_text(xml);
    REQUIRE((strstr(xml, "<failure") == NULL) == cJSON_IsTrue(json_at(result, "passed")));
}

static void merge(Arena *arena, const StoredResult *parts, size_t count)
{
    cJSON *result = NULL;
    if (!merge_results(arena, parts, count, &result, &(KvsimError){0})) {
        return;
    }
    Page page = page_of(arena, false);
    sweep_render(&page, result);
    require_plain_text(text_string(&page.text));
    require_plain_text(sweep_csv(arena, result));
}

/* These options name no file. */
static void parse_options(Arena *arena, const char *text)
{
    Axis axis;
    SweepShard shard;
    KvsimError error;
    const Scenario *scenario = scenario_create(arena, "engine --step-time --rate-scale --slo");
    REQUIRE(!axis_parse(arena, scenario, &(OptionValue){.text = text}, &axis, &error) ||
            axis.values.count > 0);
    REQUIRE(!shard_parse(text, &shard, &error) || (shard.index >= 1 && shard.index <= shard.count));
}

static void fuzz_one(Arena *arena, char *text, size_t length)
{
    cJSON *list = NULL;
    if (!json_parse(arena, "input", text, length, &list, &(KvsimError){0})) {
        parse_options(arena, text);
        return;
    }
    StoredResult results[MAX_RESULTS];
    size_t count = 0;
    for (const cJSON *item = list->child; item != NULL && count < MAX_RESULTS; item = item->next) {
        results[count++] = (StoredResult){"input", item};
    }
    if (count > 0) {
        compare(arena, &results[0], &results[count - 1]);
        merge(arena, results, count);
    }
}
