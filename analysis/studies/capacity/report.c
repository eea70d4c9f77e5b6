#include "analysis/studies/capacity/report.h"

#include <math.h>
#include <string.h>

#include "analysis/common/run_facts.h"
#include "analysis/common/units.h"
#include "analysis/common/verdict.h"
#include "analysis/render/columns.h"
#include "analysis/render/finding.h"
#include "analysis/render/values.h"
#include "analysis/studies/capacity/search_axis.h"

typedef struct {
    Page *page;
    const cJSON *result;
    const SearchAxis *axis;
    Slos slos;

} View;

static const char *value_at(const View *view, const cJSON *object, const char *path)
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

static void render_ranking(const View *view)
{
    static const TableColumn columns[] = {{"GPUs", "gpus", show_count},
                                          {"GPU-hours", "gpu_hours", show_number},
                                          {"cost/hour", "cost_per_hour", show_number},
                                          {"cost/Mtoken", "cost_per_million_tokens", show_number}};
    Arena *arena = view->page->arena;
    const cJSON *ranking = json_at(view->result, "ranking");
    const bool is_priced = strncmp(json_string_at(view->result, "ranked_by", ""), "cost", 4) == 0;
    const size_t column_count = is_priced ? COUNT_OF(columns) : 2;
    Table *table = table_create(view->page);
    table_row(table, "Deployment, cheapest first");
    table_cell(table, "%s", view->axis->option);
    columns_add_labels(table, columns, column_count);
    const cJSON *place = NULL;
    cJSON_ArrayForEach (place, ranking) {
        table_row(table, "%s", show_values(arena, json_at(place, "values")));
        table_cell(table, "%s", value_at(view, place, "value"));
        columns_add_cells(arena, table, columns, column_count, place);
    }
    table_finish(table);
    cJSON_ArrayForEach (place, ranking) {
        if (isnan(json_number_at(place, "value", NAN))) {
            page_gap(view->page);
            page_line(view->page, "%s: %s", show_values(arena, json_at(place, "values")),
                      json_string_at(place, "error", json_string_at(place, "finding", "-")));
        }
    }
    page_gap(view->page);
}

static void render_answers(const View *view, const cJSON *lead)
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
        table_cell(table, "%s", value_at(view, answer, "value"));
        if (error > 0) {
            table_cell(table, "%s", value_at(view, answer, "range.faster_steps"));
            table_cell(table, "%s", value_at(view, answer, "range.slower_steps"));
        }
    }
    table_finish(table);
    page_gap(view->page);
}

static void add_figures(const View *view, Table *table, const cJSON *point, bool is_answer)
{
    Arena *arena = view->page->arena;
    for (size_t i = 0; i < view->slos.count; i++) {
        const cJSON *figure = cJSON_GetArrayItem(json_at(point, "figures"), (int)i);
        table_cell(table, "%s",
                   slo_show(arena, &view->slos.items[i], cJSON_GetNumberValue(figure)));
    }
    table_cell(table, "%s", show_share(arena, json_number_at(point, "rejected_share", NAN)));
    table_cell(table, "%s", run_is_overloaded(point) ? "growing" : "level");
    const bool met = cJSON_IsTrue(json_at(point, "met"));
    table_cell(table, "%s%s", met ? "met" : "missed", is_answer ? ": the answer" : "");
    table_style(table, met ? STYLE_GOOD : STYLE_BAD);
}

static void render_points(const View *view, const cJSON *lead)
{
    Table *table = table_create(view->page);
    table_row(table, "%s, under %s", view->axis->option, policy_name_of(lead));
    for (size_t i = 0; i < view->slos.count; i++) {
        table_cell(table, "%s", view->slos.items[i].path);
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

static void render_objectives(const View *view, const cJSON *lead)
{
    Arena *arena = view->page->arena;
    const double window_s = json_number_at(view->result, "config.slo_window", NAN);
    const double rejected = json_number_at(view->result, "config.max_rejected", 0);
    Text text = {.arena = arena};
    for (size_t i = 0; i < view->slos.count; i++) {
        text_add(&text, "%s%s", i > 0 ? ", " : "", view->slos.items[i].text);
    }
    page_item(
        view->page, BASIS_INDENT, "SLO", "%s%s; %s rejected; no growing queue", text_string(&text),
        isnan(window_s) ? "" : text_format(arena, ", in every %s", show_time(arena, window_s)),
        rejected > 0 ? text_format(arena, "at most %s", show_share(arena, rejected)) : "none");
    const cJSON *worst = json_at(lead, "worst_window");
    Slo slo;
    if (slo_parse(arena, json_string_at(worst, "objective", ""), &slo, &(KvsimError){0})) {
        const double start_s = json_number_at(worst, "start_s", NAN);
        page_item(view->page, BASIS_INDENT, "Peak",
                  "%s is %s in the worst window, %gs to %gs into the trace (%s); %.0f of %s miss",
                  slo.path, slo_show(arena, &slo, json_number_at(worst, "value", NAN)), start_s,
                  start_s + json_number_at(worst, "window_s", NAN),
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
    const View view = {.page = page,
                       .result = result,
                       .axis = search_axis_find(json_string_at(result, "find", "")),
                       .slos = slos_of(page->arena, result)};
    const cJSON *lead = cJSON_GetArrayItem(json_at(result, "answers"), 0);
    while (lead != NULL && !capacity_answer_leads(result, lead)) {
        lead = lead->next;
    }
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
