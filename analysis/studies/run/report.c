#include "analysis/studies/run/report.h"

#include <math.h>
#include <string.h>

#include "analysis/common/run_facts.h"
#include "analysis/common/units.h"
#include "analysis/render/change.h"
#include "analysis/render/values.h"
#include "analysis/studies/run/explanation.h"
#include "analysis/studies/run/fleet_report.h"
#include "analysis/studies/run/intervals.h"
#include "analysis/studies/run/roles_report.h"
#include "scenarios/parse/files.h"
#include "sim/base/numbers.h"

enum {
    SETUP_INDENT = 12,
    MAX_CLASSES_SHOWN = 8
};

typedef enum {
    ALWAYS,
    UNLESS_ZERO, /* under every policy */
    WITH_LOSSES, /* where some request was rejected, timed out or retried, and beside goodput */
    WITH_IDLE_TIME,
    WITH_SLO,
    WITH_FRONT_END
} Shown;

typedef struct {
    const char *label, *path;
    ShowFunction *show;
    Shown shown;
} Figure;

static const Figure figures[] = {
    {"Block utilization, mean", "block_utilization.mean", show_share, ALWAYS},
    {"  without idle time", "active.block_utilization", show_share, WITH_IDLE_TIME},
    {"Block utilization, peak", "block_utilization.peak", show_share, ALWAYS},
    {"Blocks cached but idle", "block_utilization.cached", show_share, UNLESS_ZERO},
    {"Blocks reserved but empty", "block_utilization.reserved", show_share, UNLESS_ZERO},
    {"Preemptions", "preemptions", show_count, ALWAYS},
    {"  swapped out", "swaps", show_count, UNLESS_ZERO},
    {"  tokens recomputed", "recomputed_tokens", show_count, UNLESS_ZERO},
    {"Evictions (blocks)", "evictions", show_count, ALWAYS},
    {"Prefix hit rate", "prefix_hit_rate", show_share, ALWAYS},
    {"  tokens evicted and prefilled again", "reprefilled_tokens", show_count, UNLESS_ZERO},
    {"  tokens cached, but not in every KV group", "unusable_tokens", show_count, UNLESS_ZERO},
    {"Queue delay, mean", "queue_delay_s.mean", show_time, ALWAYS},
    {"Queue delay, p95", "queue_delay_s.p95", show_time, ALWAYS},
    {"TTFT, p50", "ttft_s.p50", show_time, ALWAYS},
    {"TTFT, p95", "ttft_s.p95", show_time, ALWAYS},
    {"  at the client, p95", "client_ttft_s.p95", show_time, WITH_FRONT_END},
    {"TPOT, p50", "tpot_s.p50", show_time, ALWAYS},
    {"TPOT, p99", "tpot_s.p99", show_time, ALWAYS},
    {"Latency, mean", "latency_s.mean", show_time, ALWAYS},
    {"Latency, p95", "latency_s.p95", show_time, ALWAYS},
    {"Conversations completed", "sessions.completed", show_count, UNLESS_ZERO},
    {"  duration, mean", "sessions.duration_s.mean", show_time, UNLESS_ZERO},
    {"  duration, p95", "sessions.duration_s.p95", show_time, UNLESS_ZERO},
    {"Throughput (output tokens/s)", "output_tokens_per_s", show_number, ALWAYS},
    {"  without idle time", "active.output_tokens_per_s", show_number, WITH_IDLE_TIME},
    {"Dummy steps", "dummy_steps", show_count, UNLESS_ZERO},
    {"Adapter loads", "adapter_loads", show_count, UNLESS_ZERO},
    {"Draft tokens accepted", "draft_tokens.accepted", show_count, UNLESS_ZERO},
    {"Draft tokens rejected", "draft_tokens.rejected", show_count, UNLESS_ZERO},
    {"Offered", "requests.offered", show_count, ALWAYS},
    {"Completed", "requests.completed", show_count, ALWAYS},
    {"Rejected", "requests.rejected", show_count, ALWAYS},
    {"  too long for the engine", "statuses.exceeds_model_len", show_count, UNLESS_ZERO},
    {"  too long for the pool", "statuses.exceeds_pool", show_count, UNLESS_ZERO},
    {"  outgrew the pool", "statuses.outgrew_pool", show_count, UNLESS_ZERO},
    {"  refused", "statuses.refused", show_count, UNLESS_ZERO},
    {"  found no replica", "statuses.no_replica", show_count, UNLESS_ZERO},
    {"Timed out", "requests.timed_out", show_count, WITH_LOSSES},
    {"Retried", "requests.retried", show_count, WITH_LOSSES},
    {"Within the SLO", "requests.within_slo", show_count, WITH_SLO},
    {"Goodput (requests/s)", "goodput_per_s", show_number, WITH_SLO},
};

static const Figure class_figures[] = {
    {"offered", "requests.offered", show_count, ALWAYS},
    {"completed", "requests.completed", show_count, WITH_LOSSES},
    {"rejected", "requests.rejected", show_count, WITH_LOSSES},
    {"timed out", "requests.timed_out", show_count, WITH_LOSSES},
    {"retried", "requests.retried", show_count, WITH_LOSSES},
    {"within the SLO", "requests.within_slo", show_count, WITH_SLO},
    {"goodput", "goodput_per_s", show_number, WITH_SLO},
    {"TTFT, p95", "ttft_s.p95", show_time, ALWAYS},
};

static void render_traffic(Page *page, const cJSON *result, const cJSON *run)
{
    Arena *arena = page->arena;
    const char *trace = json_string_at(result, "config.trace", NULL);
    const char *source =
        trace == NULL ? "generated"
                      : text_format(arena, "from %s (%s)",
                                    strcmp(trace, "-") == 0 ? "standard input" : path_base(trace),
                                    json_string_at(result, "trace.format", "?"));
    page_item(page, SETUP_INDENT, "Requests", "%s %s, in %s of simulated time",
              show_count_at(arena, run, "requests.offered"), source,
              show_time(arena, json_number_at(run, "duration_s", NAN)));
    page_item(page, SETUP_INDENT, "Tokens", "%s of prompt and %s of output served",
              show_count_at(arena, run, "prompt_tokens"),
              show_count_at(arena, run, "output_tokens"));
}

static void render_setup(Page *page, const cJSON *result, const cJSON *runs)
{
    if (cJSON_GetArrayItem(runs, 0) != NULL) {
        render_traffic(page, result, cJSON_GetArrayItem(runs, 0));
    }
    roles_render_setup(page, SETUP_INDENT, result);
    page_item(page, SETUP_INDENT, "Timing", "%s",
              json_string_at(result, "setup.step_time.label", "-"));
}

/* A run itself, or the item at `index` of one of its arrays. */
typedef struct {
    const char *array;
    int index;
} RunItem;

static const cJSON *item_of(const cJSON *run, RunItem item)
{
    return item.array != NULL ? cJSON_GetArrayItem(json_at(run, item.array), item.index) : run;
}

static bool run_shows(const Figure *figure, const cJSON *run, RunItem item)
{
    const bool has_slo = run_has_slo(run);
    switch (figure->shown) {
    case UNLESS_ZERO:
        return json_number_at(item_of(run, item), figure->path, 0) != 0;
    case WITH_LOSSES:
        return has_slo || json_number_at(run, "requests.offered", 0) +
                                  json_number_at(run, "requests.retried", 0) >
                              json_number_at(run, "requests.completed", 0);
    case WITH_IDLE_TIME:
        return json_number_at(run, "idle_s", 0) > 0;
    case WITH_SLO:
        return has_slo;
    case WITH_FRONT_END:
        return json_number_at(run, figure->path, 0) > json_number_at(run, "ttft_s.p95", 0);
    default:
        return true;
    }
}

static bool is_shown(const Figure *figure, const cJSON *runs, RunItem item)
{
    const cJSON *run = NULL;
    cJSON_ArrayForEach (run, runs) {
        if (run_shows(figure, run, item)) {
            return true;
        }
    }
    return false;
}

static void add_figure(Arena *arena, Table *table, const char *prefix, const Figure *figure,
                       const cJSON *runs, RunItem item)
{
    if (!is_shown(figure, runs, item)) {
        return;
    }
    table_row(table, "%s%s", prefix, figure->label);
    const cJSON *run = NULL;
    cJSON_ArrayForEach (run, runs) {
        const double value = json_number_at(item_of(run, item), figure->path, NAN);
        const double first = json_number_at(item_of(runs->child, item), figure->path, NAN);
        const TableCell change = change_of(arena, figure->path, figure->show, first, value);
        table_cell(table, "%s", figure->show(arena, value));
        table_aside(table, change.style, change.text);
    }
}

static void add_objectives(Table *table, const cJSON *runs)
{
    const cJSON *first = cJSON_GetArrayItem(runs, 0);
    for (RunItem item = {"slo", 0}; item_of(first, item) != NULL; item.index++) {
        table_row(table, "SLO %s", json_string_at(item_of(first, item), "objective", "?"));
        const cJSON *run = NULL;
        cJSON_ArrayForEach (run, runs) {
            const bool met = cJSON_IsTrue(json_at(item_of(run, item), "met"));
            table_cell(table, "%s", met ? "met" : "missed");
            table_style(table, met ? STYLE_GOOD : STYLE_BAD);
        }
    }
}

static void add_classes(Arena *arena, Table *table, const cJSON *runs)
{
    const cJSON *first = cJSON_GetArrayItem(runs, 0);
    const int count = cJSON_GetArraySize(json_at(first, "classes"));
    if (count < 2 || count > MAX_CLASSES_SHOWN) {
        return;
    }
    for (RunItem item = {"classes", 0}; item.index < count; item.index++) {
        const char *prefix = text_format(
            arena, "Priority %s: ", show_count_at(arena, item_of(first, item), "priority"));
        for (size_t i = 0; i < COUNT_OF(class_figures); i++) {
            add_figure(arena, table, prefix, &class_figures[i], runs, item);
        }
    }
}

static const char *show_unknown(Arena *arena, double value)
{
    (void)arena, (void)value;
    return "n/a";
}

static void render_runs_table(Page *page, const cJSON *result, const cJSON *runs)
{
    Table *table = table_create(page);
    table_row(table, "%s", "");
    const cJSON *run = NULL;
    cJSON_ArrayForEach (run, runs) {
        table_cell(table, "%10s", policy_name_of(run));
    }
    for (size_t i = 0; i < COUNT_OF(figures); i++) {
        Figure figure = figures[i];
        if (strcmp(figure.path, "prefix_hit_rate") == 0 &&
            cJSON_IsFalse(json_at(result, "trace.has_identity"))) {
            figure.show = show_unknown;
        }
        add_figure(page->arena, table, "", &figure, runs, (RunItem){0});
    }
    add_objectives(table, runs);
    add_classes(page->arena, table, runs);
    table_finish(table);
}

void run_render(Page *page, const cJSON *result)
{
    const cJSON *runs = json_at(result, "runs");
    render_setup(page, result, runs);
    page_gap(page);
    render_runs_table(page, result, runs);
    page_gap(page);
    roles_render(page, runs);
    fleet_render(page, runs);
    render_intervals(page, result);
    render_findings(page, runs);
    render_explanations(page, runs);
    page_notes(page, result);
}
