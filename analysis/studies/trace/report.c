#include "analysis/studies/trace/report.h"

#include <math.h>
#include <string.h>

#include "analysis/common/units.h"
#include "sim/base/numbers.h"

enum {
    LABEL_COLUMNS = 16
};

static double figure(const cJSON *object, const char *path)
{
    return json_number_at(object, path, NAN);
}

static void render_counts(Page *page, const cJSON *result)
{
    static const struct {
        const char *key, *words;
    } asides[] = {{"failed", "failed (not replayed)"},
                  {"rate_limited", "of those rate-limited (unserved demand)"},
                  {"warmup", "in the warm-up"},
                  {"out_of_order", "out of order"},
                  {"bad_rows", "more skipped as bad"},
                  {"filtered", "more left out by --where"},
                  {"gateway_hits", "more answered by the gateway"}};
    Arena *arena = page->arena;
    Text line = {.arena = arena};
    text_add(&line, "%s", show_count(arena, figure(result, "requests")));
    for (size_t i = 0; i < COUNT_OF(asides); i++) {
        if (figure(result, asides[i].key) > 0) {
            text_add(&line, "; %s %s", show_count(arena, figure(result, asides[i].key)),
                     asides[i].words);
        }
    }
    page_item(page, LABEL_COLUMNS, "Format", "%s", json_string_at(result, "format", "-"));
    page_item(page, LABEL_COLUMNS, "Requests", "%s", text_string(&line));
}

static void render_arrivals(Page *page, const cJSON *result)
{
    Arena *arena = page->arena;
    if (isnan(figure(result, "requests_per_s"))) {
        page_item(page, LABEL_COLUMNS, "Arrivals", "%s",
                  isnan(figure(result, "duration_s")) ? "no times" : "all at once");
        return;
    }
    page_item(page, LABEL_COLUMNS, "Arrivals", "%s a second, for %s",
              show_number(arena, figure(result, "requests_per_s")),
              show_time(arena, figure(result, "duration_s")));
    if (figure(result, "idle_s") > 0 && !isnan(figure(result, "active_requests_per_s"))) {
        page_item(page, LABEL_COLUMNS, "", "%s a second, if its %s of idle time are left out",
                  show_number(arena, figure(result, "active_requests_per_s")),
                  show_time(arena, figure(result, "idle_s")));
    }
    Text line = {.arena = arena};
    text_add(&line, "gaps vary by %.2f of their mean (Poisson is 1)",
             figure(result, "burstiness.gap_cv"));
    const cJSON *peaks = json_at(result, "burstiness.peaks");
    const cJSON *peak = NULL;
    cJSON_ArrayForEach (peak, peaks) {
        text_add(&line, "%s %.1fx over %g s", peak == peaks->child ? "; peak rate" : ",",
                 figure(peak, "over_mean"), figure(peak, "window_s"));
    }
    page_item(page, LABEL_COLUMNS, "Burstiness", "%s", text_string(&line));
}

static void render_reuse(Page *page, const cJSON *result)
{
    Arena *arena = page->arena;
    if (figure(result, "conversations.count") > 0) {
        page_item(page, LABEL_COLUMNS, "Conversations", "%s, of %s turns on average and %s at most",
                  show_count(arena, figure(result, "conversations.count")),
                  show_number(arena, figure(result, "conversations.turns.mean")),
                  show_count(arena, figure(result, "conversations.turns.max")));
    }
    if (!isnan(figure(result, "best_prefix_hit_rate"))) {
        page_item(page, LABEL_COLUMNS, "Best hit rate", "%s, in one cache without limit%s",
                  show_share(arena, figure(result, "best_prefix_hit_rate")),
                  figure(result, "trace.assumed_hit_rate") > 0 ? " (assumed)" : "");
    }
    if (!isnan(figure(result, "logged_hit_rate"))) {
        page_item(page, LABEL_COLUMNS, "Logged hits", "%s, on the real server",
                  show_share(arena, figure(result, "logged_hit_rate")));
    }
    page_item(page, LABEL_COLUMNS, "Unique KV", "%s tokens, %s of them in prompts",
              show_count(arena, figure(result, "unique_kv_tokens")),
              show_count(arena, figure(result, "unique_prompt_tokens")));
}

static void render_lengths(Page *page, const cJSON *result)
{
    static const char *const columns[] = {"min", "mean", "p50", "p90", "p95", "p99", "max", "sum"};
    Table *table = table_create(page);
    table_row(table, "tokens");
    for (size_t i = 0; i < COUNT_OF(columns); i++) {
        table_cell(table, "%s", columns[i]);
    }
    for (int outputs = 0; outputs <= 1; outputs++) {
        const cJSON *lengths = json_at(result, outputs ? "output_tokens" : "prompt_tokens");
        table_row(table, "%s", outputs ? "output" : "prompt");
        for (size_t i = 0; i < COUNT_OF(columns); i++) {
            table_cell(table, "%s", show_count(page->arena, round(figure(lengths, columns[i]))));
        }
    }
    table_finish(table);
    const double written = figure(result, "prompt_tokens.sum_as_written");
    if (written != figure(result, "prompt_tokens.sum")) {
        page_line(page, "Prompts are shown as replayed. As written, they sum to %s tokens.",
                  show_count(page->arena, written));
    }
}

static void render_cohorts(Page *page, const cJSON *result)
{
    static const char *const headings[] = {"", "requests", "share", "prompt tokens",
                                           "output tokens"};
    Arena *arena = page->arena;
    Table *table = table_create(page);
    table_align_left(table, 1);
    table_row(table, "cohort");
    for (size_t i = 0; i < COUNT_OF(headings); i++) {
        table_cell(table, "%s", headings[i]);
    }
    const char *last_field = "";
    const cJSON *cohorts = json_at(result, "cohorts");
    const cJSON *cohort = NULL;
    cJSON_ArrayForEach (cohort, cohorts) {
        const char *field = json_string_at(cohort, "field", "");
        table_row(table, "%s", strcmp(field, last_field) != 0 ? field : "");
        table_cell(table, "%s", json_string_at(cohort, "value", ""));
        table_cell(table, "%s", show_count(arena, figure(cohort, "requests")));
        table_cell(table, "%s", show_share(arena, figure(cohort, "share")));
        table_cell(table, "%s", show_count(arena, figure(cohort, "prompt_tokens")));
        table_cell(table, "%s", show_count(arena, figure(cohort, "output_tokens")));
        last_field = field;
    }
    table_finish(table);
}

void trace_stats_render(Page *page, const cJSON *result)
{
    render_counts(page, result);
    render_arrivals(page, result);
    render_reuse(page, result);
    page_gap(page);
    render_lengths(page, result);
    page_gap(page);
    render_cohorts(page, result);
    page_notes(page, result);
}

void trace_written_render(Page *page, const cJSON *result)
{
    Arena *arena = page->arena;
    const char *trace = json_string_at(result, "out", NULL);
    const char *workload = json_string_at(result, "workload_out", NULL);
    if (trace != NULL) {
        page_line(page, "Wrote %s over %s to %s (%s).",
                  show_counted(arena, figure(result, "requests"), "request"),
                  show_time(arena, figure(result, "duration_s")), trace,
                  json_string_at(result, "format", "-"));
    }
    if (workload != NULL) {
        page_line(page, "Wrote the workload to %s.", workload);
    }
    page_notes(page, result);
}
