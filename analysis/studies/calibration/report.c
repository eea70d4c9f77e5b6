#include "analysis/studies/calibration/report.h"

#include <math.h>
#include <string.h>

#include "analysis/common/units.h"
#include "analysis/studies/calibration/server_comparison.h"
#include "analysis/studies/calibration/studies.h"

const char *agreement_name(Arena *arena, const cJSON *row)
{
    const char *load = json_string_at(row, "load", "");
    return text_format(arena, "%s%s%s", json_string_at(row, "figure", ""),
                       *load != '\0' ? " at " : "", load);
}

bool agreement_is_of_a_time(const cJSON *row)
{
    return strchr(json_string_at(row, "figure", ""), '.') != NULL;
}

static const char *show_figure(Arena *arena, const cJSON *row, const char *side)
{
    const double value = json_number_at(row, side, NAN);
    return agreement_is_of_a_time(row) ? show_time(arena, value) : show_number(arena, value);
}

static const char *show_error(Arena *arena, const cJSON *row)
{
    const double percent = 100 * json_number_at(row, "error", NAN);
    if (isnan(percent)) {
        return "-";
    }
    const bool is_signed = cJSON_IsNumber(json_at(row, "observed"));
    return is_signed ? text_format(arena, "%+.1f%%", percent)
                     : text_format(arena, "%.1f%%", percent);
}

static void render_figures(Page *page, const cJSON *result, bool judged)
{
    Arena *arena = page->arena;
    Table *table = table_create(page);
    table_row(table, "figure");
    table_cell(table, "observed");
    table_cell(table, "simulated");
    table_cell(table, "error");
    if (judged) {
        table_cell(table, "tolerance");
    }
    const cJSON *figures = json_at(result, "figures");
    const cJSON *row = NULL;
    cJSON_ArrayForEach (row, figures) {
        const bool failed = cJSON_IsFalse(json_at(row, "passed"));
        const double tolerance = json_number_at(row, "tolerance", NAN);
        table_row(table, "%s", agreement_name(arena, row));
        table_cell(table, "%s", show_figure(arena, row, "observed"));
        table_cell(table, "%s", show_figure(arena, row, "simulated"));
        table_cell(table, "%s", show_error(arena, row));
        table_style(table, failed ? STYLE_BAD : STYLE_PLAIN);
        if (judged) {
            table_cell(table, "%s%s", failed ? "past " : "",
                       isnan(tolerance) ? "" : text_format(arena, "%g%%", 100 * tolerance));
        }
    }
    table_finish(table);
}

static const char *show_evidence(Arena *arena, const cJSON *result)
{
    const double requests = json_number_at(result, "timed_requests", 0);
    return requests > 0 ? show_counted(arena, requests, "timed request")
                        : show_counted(arena, cJSON_GetArraySize(json_at(result, "figures")),
                                       "summary figure");
}

/* Coefficients go down to picoseconds. */
static const char *show_coefficient(Arena *arena, double time_s)
{
    if (time_s < 1e-9) {
        return text_format(arena, "%s ps", show_number(arena, time_s * 1e12));
    }
    return time_s < 1e-6 ? text_format(arena, "%s ns", show_number(arena, time_s * 1e9))
                         : show_time(arena, time_s);
}

static void render_coefficients(Page *page, const cJSON *result)
{
    Arena *arena = page->arena;
    Table *table = table_create(page);
    table_align_left(table, 4);
    table_row(table, "coefficient");
    table_cell(table, "datasheet");
    table_cell(table, "fitted");
    table_cell(table, "+/-");
    table_cell(table, "identifiable");
    const cJSON *coefficients = json_at(result, "coefficients");
    const cJSON *row = NULL;
    cJSON_ArrayForEach (row, coefficients) {
        const char *other = json_string_at(row, "confused_with", NULL);
        table_row(table, "%s", json_string_at(row, "name", ""));
        table_cell(table, "%s", show_coefficient(arena, json_number_at(row, "datasheet_s", NAN)));
        table_cell(table, "%s", show_coefficient(arena, json_number_at(row, "fitted_s", NAN)));
        table_cell(table, "%.0f%%", 100 * json_number_at(row, "uncertainty", 0));
        table_cell(table, "%s%s%s", cJSON_IsTrue(json_at(row, "pinned")) ? "yes" : "no",
                   other != NULL ? ": not told apart from " : "", other != NULL ? other : "");
    }
    table_finish(table);
}

void calibrate_render(Page *page, const cJSON *result)
{
    Arena *arena = page->arena;
    page_styled(page, STYLE_BOLD, "Calibrated %s on %g x %s from %s, to about %.1f%% of step time.",
                json_string_at(result, "profile.model", ""),
                json_number_at(result, "profile.tensor_parallel_size", 1),
                json_string_at(result, "profile.gpu", ""), show_evidence(arena, result),
                100 * json_number_at(result, "profile.error", 0));
    page_gap(page);
    render_coefficients(page, result);
    page_gap(page);
    if (cJSON_GetArraySize(json_at(result, "profile.unpinned")) > 0) {
        page_line(page, "Coefficients that the data does not identify lean on the datasheet. They "
                        "hold for loads like the measured one; for others, add measurements at "
                        "other batch sizes and context lengths.");
    }
    const double overhead_s = json_number_at(result, "request_overhead_s", 0);
    if (overhead_s > NOTABLE_OVERHEAD_S) {
        page_line(page,
                  "Each request spends about %s outside the engine. With this profile, that counts "
                  "in client_ttft_s.",
                  show_time(arena, overhead_s));
    }
    page_gap(page);
    render_figures(page, result, false);
    page_notes(page, result);
}

void validate_render(Page *page, const cJSON *result)
{
    Arena *arena = page->arena;
    const bool passed = cJSON_IsTrue(json_at(result, "passed"));
    const double unserved = json_number_at(result, "unserved_requests", 0);
    page_styled(page, passed ? STYLE_GOOD : STYLE_BAD, "The replay %s tolerance of %s.",
                passed ? "is within" : "is not within", show_evidence(arena, result));
    if (unserved > 0) {
        page_line(page,
                  "It did not complete %s that the server did: check --max-model-len and the pool.",
                  show_counted(arena, unserved, "request"));
    }
    page_line(page, "%s", json_string_at(result, "setup.step_time.label", ""));
    page_gap(page);
    render_figures(page, result, true);
    server_comparison_render(page, result);
    page_notes(page, result);
}
