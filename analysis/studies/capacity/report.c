#include "analysis/studies/capacity/report.h"

#include <math.h>
#include <string.h>

#include "analysis/common/metrics.h"
#include "analysis/common/run_facts.h"
#include "analysis/common/units.h"
#include "analysis/common/verdict.h"
#include "analysis/render/columns.h"
#include "analysis/render/finding.h"
#include "analysis/render/values.h"
#include "analysis/studies/capacity/search_axis.h"

enum {
    MAX_PLACES_SHOWN = 40,
    MAX_FAILURES_SHOWN = 3
};

typedef struct {
    Page *page;
    const cJSON *result;
    const SearchAxis *axis;
    Slos slos;
} CapacityView;

static const char *value_at(const CapacityView *view, const cJSON *object, const char *path)
{
    return search_axis_show(view->page->arena, view->axis, json_number_at(object, path, NAN));
}

/* NULL without --vary. */
static const cJSON *leading_values(const cJSON *result)
{
    return json_at(cJSON_GetArrayItem(json_at(result, "ranking"), 0), "values");
}

bool capacity_answer_leads(const cJSON *result, const cJSON *answer)
{
    const cJSON *values = leading_values(result);
    return values == NULL || cJSON_Compare(json_at(answer, "values"), values, true);
}

const cJSON *capacity_lead_answer(const cJSON *result)
{
    const cJSON *lead = cJSON_GetArrayItem(json_at(result, "answers"), 0);
    while (lead != NULL && !capacity_answer_leads(result, lead)) {
        lead = lead->next;
    }
    return lead;
}

/* The values alone, since a line above the table names their options. */
static const char *values_label(Arena *arena, const cJSON *values)
{
    Text text = {.arena = arena};
    const cJSON *value = NULL;
    cJSON_ArrayForEach (value, values) {
        text_add(&text, "%s%s", text.length > 0 ? ", " : "",
                 show_value(arena, value->string != NULL ? value->string : "", value));
    }
    return text_string(&text);
}

static const char *size_at(const CapacityView *view, const cJSON *object, const char *path,
                           const char *prefillers_path)
{
    const double prefillers = json_number_at(object, prefillers_path, 0);
    return prefillers > 0 && view->axis->kind == FIND_REPLICAS
               ? text_format(view->page->arena, "%.0fP + %sD", prefillers,
                             value_at(view, object, path))
               : value_at(view, object, path);
}

static void render_varied_options(Page *page, const cJSON *values)
{
    Text options = {.arena = page->arena};
    const cJSON *value = NULL;
    cJSON_ArrayForEach (value, values) {
        text_add(&options, "%s%s", options.length > 0 ? ", " : "",
                 value->string != NULL ? value->string : "?");
    }
    page_line(page, "Each row starts with its values of %s.", text_string(&options));
}

static void render_unranked(Page *page, const cJSON *ranking)
{
    Arena *arena = page->arena;
    double count = 0;
    const cJSON *place = NULL;
    cJSON_ArrayForEach (place, ranking) {
        if (isnan(json_number_at(place, "value", NAN)) && ++count <= MAX_FAILURES_SHOWN) {
            page_gap(page);
            page_line(page, "%s: %s", show_values(arena, json_at(place, "values")),
                      json_string_at(place, "error", json_string_at(place, "finding", "-")));
        }
    }
    if (count > MAX_FAILURES_SHOWN) {
        page_gap(page);
        page_line(page, "%s more have no answer; --json gives their reasons.",
                  show_count(arena, count - MAX_FAILURES_SHOWN));
    }
}

/* The column of the measure that ranks, unless the usual ones have it. */
static const TableColumn *measure_column(const char *measure)
{
    static const TableColumn columns[] = {
        {"GPU-hours", "gpu_hours", show_number},
        {"a million tokens", "cost_per_million_tokens", show_money},
        {"GPUs a session", "gpus_per_session", show_number},
        {"a session-hour", "cost_per_session_hour", show_money}};
    for (size_t i = 0; i < COUNT_OF(columns); i++) {
        if (strcmp(columns[i].path, measure) == 0) {
            return &columns[i];
        }
    }
    return NULL;
}

static void render_ranking(const CapacityView *view)
{
    static const TableColumn columns[] = {{"GPUs", "gpus", show_count},
                                          {"margin", "margin", show_share},
                                          {"an hour", "cost_per_hour", show_money}};
    Arena *arena = view->page->arena;
    const cJSON *ranking = json_at(view->result, "ranking");
    const char *measure = json_string_at(view->result, "ranked_by", "");
    const size_t count = strncmp(measure, "cost", 4) == 0 ? 3 : 2;
    const TableColumn *last = measure_column(measure);
    render_varied_options(view->page, leading_values(view->result));
    Table *table = table_create(view->page);
    table_row(table, "Deployment, cheapest first");
    table_cell(table, "%s", view->axis->option);
    columns_add_labels(table, columns, count);
    columns_add_labels(table, last, last != NULL);
    double answers = 0;
    const cJSON *place = NULL;
    cJSON_ArrayForEach (place, ranking) {
        if (!isnan(json_number_at(place, "value", NAN)) && ++answers <= MAX_PLACES_SHOWN) {
            table_row(table, "%s%s", values_label(arena, json_at(place, "values")),
                      cJSON_IsTrue(json_at(place, "tied")) ? " (tie)" : "");
            table_cell(table, "%s", size_at(view, place, "value", "prefill_replicas"));
            columns_add_cells(arena, table, columns, count, place);
            columns_add_cells(arena, table, last, last != NULL, place);
        }
    }
    if (answers > 0) {
        table_finish(table);
    }
    if (answers > MAX_PLACES_SHOWN) {
        page_line(view->page, "%s more cost at least as much; --json has them all.",
                  show_count(arena, answers - MAX_PLACES_SHOWN));
    }
    render_unranked(view->page, ranking);
    page_gap(view->page);
}

static void render_answers(const CapacityView *view, const cJSON *lead)
{
    const double error = 100 * json_number_at(lead, "range.step_time_error", 0);
    Table *table = table_create(view->page);
    table_row(table, "Policy");
    table_cell(table, "%s", view->axis->option);
    if (error > 0) {
        table_cell(table, "steps %.0f%% faster", error);
        table_cell(table, "steps %.0f%% slower", error);
    }
    const cJSON *answers = json_at(view->result, "answers");
    const cJSON *answer = NULL;
    cJSON_ArrayForEach (answer, answers) {
        if (!capacity_answer_leads(view->result, answer)) {
            continue;
        }
        table_row(table, "%s", policy_name_of(answer));
        table_cell(table, "%s", size_at(view, answer, "value", "prefill_replicas"));
        if (error > 0) {
            table_cell(
                table, "%s",
                size_at(view, answer, "range.faster_steps", "range.faster_steps_prefill_replicas"));
            table_cell(
                table, "%s",
                size_at(view, answer, "range.slower_steps", "range.slower_steps_prefill_replicas"));
        }
    }
    table_finish(table);
    page_gap(view->page);
}

static void add_figures(const CapacityView *view, Table *table, const cJSON *point, bool is_answer)
{
    Arena *arena = view->page->arena;
    const bool is_stopped = json_number_at(point, "stopped_after", 0) > 0;
    for (size_t i = 0; i < view->slos.count; i++) {
        const cJSON *figure = cJSON_GetArrayItem(json_at(point, "figures"), (int)i);
        table_cell(table, "%s",
                   slo_show(arena, &view->slos.items[i], cJSON_GetNumberValue(figure)));
    }
    table_cell(table, "%s", show_share(arena, json_number_at(point, "rejected_share", NAN)));
    table_cell(table, "%s", is_stopped ? "-" : run_is_overloaded(point) ? "growing" : "stable");
    const bool met = cJSON_IsTrue(json_at(point, "met"));
    table_cell(table, "%s%s", met ? "met" : "missed",
               is_answer    ? ": the answer"
               : is_stopped ? ": stopped early"
                            : "");
    table_style(table, met ? STYLE_GOOD : STYLE_BAD);
}

static void render_points(const CapacityView *view, const cJSON *lead)
{
    Table *table = table_create(view->page);
    const double prefillers = json_number_at(lead, "prefill_replicas", 0);
    if (prefillers > 0 && view->axis->kind == FIND_REPLICAS) {
        table_row(table, "decoders beside %s, under %s",
                  show_counted(view->page->arena, prefillers, "prefiller"), policy_name_of(lead));
    } else {
        table_row(table, "%s, under %s", view->axis->option, policy_name_of(lead));
    }
    for (size_t i = 0; i < view->slos.count; i++) {
        table_cell(table, "%s", metric_title(view->page->arena, view->slos.items[i].path));
    }
    table_cell(table, "rejected");
    table_cell(table, "queue");
    table_cell(table, "SLO");
    table_align_left(table, view->slos.count + 3);
    table_row(table, "each request alone");
    add_figures(view, table, json_at(lead, "floor"), false);
    const cJSON *points = json_at(lead, "points");
    const cJSON *point = NULL;
    cJSON_ArrayForEach (point, points) {
        table_row(table, "%s", value_at(view, point, "value"));
        add_figures(view, table, point,
                    json_number_at(point, "value", NAN) == json_number_at(lead, "value", NAN));
    }
    table_finish(table);
    page_gap(view->page);
}

static void render_objectives(const CapacityView *view, const cJSON *lead)
{
    Arena *arena = view->page->arena;
    const double window_s = json_number_at(view->result, "config.slo_window", NAN);
    const double rejected = json_number_at(view->result, "config.max_rejected", 0);
    Text text = {.arena = arena};
    for (size_t i = 0; i < view->slos.count; i++) {
        text_add(&text, "%s%s", i > 0 ? ", " : "", slo_target_phrase(arena, &view->slos.items[i]));
    }
    page_item(
        view->page, BASIS_INDENT, "SLO", "%s%s; %s rejected; no growing queue", text_string(&text),
        isnan(window_s) ? "" : text_format(arena, ", in every %s", show_time(arena, window_s)),
        rejected > 0 ? text_format(arena, "at most %s", show_share(arena, rejected)) : "none");
    const cJSON *worst = json_at(lead, "worst_window");
    Slo slo;
    if (slo_parse(arena, json_string_at(worst, "objective", ""), &slo, &(KvsimError){0})) {
        const double start_s = json_number_at(worst, "start_s", NAN);
        page_item(
            view->page, BASIS_INDENT, "Peak",
            "%s is %s in the worst window, from %s to %s into the trace (%s); %.0f of %s miss",
            metric_title(arena, slo.path),
            slo_show(arena, &slo, json_number_at(worst, "value", NAN)), show_time(arena, start_s),
            show_time(arena, start_s + json_number_at(worst, "window_s", NAN)),
            show_counted(arena, json_number_at(worst, "requests", NAN), "request"),
            json_number_at(worst, "windows_missed", NAN),
            show_counted(arena, json_number_at(worst, "windows", NAN), "window"));
    }
}

static Slos slos_of(Arena *arena, const cJSON *result)
{
    Slos slos = {0};
    const cJSON *objectives = json_at(result, "objectives");
    const cJSON *objective = NULL;
    cJSON_ArrayForEach (objective, objectives) {
        Slo slo;
        if (slo_parse(arena, json_string_at(objective, "objective", ""), &slo, &(KvsimError){0})) {
            VECTOR_PUSH(arena, &slos, slo);
        }
    }
    return slos;
}

void capacity_render(Page *page, const cJSON *result)
{
    const CapacityView view = {.page = page,
                               .result = result,
                               .axis = search_axis_find(json_string_at(result, "find", "")),
                               .slos = slos_of(page->arena, result)};
    const cJSON *lead = capacity_lead_answer(result);
    render_finding_first(page, result);
    if (view.axis == NULL || lead == NULL) {
        return;
    }
    if (leading_values(result) != NULL) {
        render_ranking(&view);
    }
    render_answers(&view, lead);
    render_points(&view, lead);
    render_basis(page, result, json_number_at(lead, "requests", NAN));
    render_objectives(&view, lead);
    page_notes(page, result);
}
