#include "analysis/studies/list/report.h"

#include <math.h>
#include <string.h>

#include "analysis/common/units.h"
#include "analysis/render/columns.h"
#include "sim/base/numbers.h"

/* Each entry's name, then its figures, then its summary. */
static void render_entries(Page *page, const cJSON *entries, const char *heading,
                           const TableColumn *columns, size_t count)
{
    Table *table = table_create(page);
    table_align_left(table, count + 1);
    table_row(table, "%s", heading);
    columns_add_labels(table, columns, count);
    const cJSON *entry = NULL;
    cJSON_ArrayForEach (entry, entries) {
        table_row(table, "%s", json_string_at(entry, "name", "?"));
        columns_add_cells(page->arena, table, columns, count, entry);
        table_cell(table, "%s%s", json_string_at(entry, "summary", ""),
                   cJSON_IsFalse(json_at(entry, "checked_on_real_files"))
                       ? " (checked only against a description)"
                       : "");
    }
    table_finish(table);
}

static const char *show_tera(Arena *arena, double value)
{
    return value > 0 ? show_number(arena, value / 1e12) : "-";
}

static const char *show_billions(Arena *arena, double value)
{
    return text_format(arena, "%s B", show_number(arena, value / 1e9));
}

void list_render_gpus(Page *page, const cJSON *result)
{
    static const TableColumn columns[] = {
        {"memory", "memory_bytes", show_bytes},   {"TB/s", "bandwidth_bytes_per_s", show_tera},
        {"FP16 TFLOPS", "fp16_flops", show_tera}, {"FP8", "fp8_flops", show_tera},
        {"FP4", "fp4_flops", show_tera},          {"per node", "gpus_per_node", show_count}};
    render_entries(page, json_at(result, "gpus"), "gpu", columns, COUNT_OF(columns));
    page_gap(page);
    page_line(page, "--gpu also takes a JSON file that describes another.");
}

void list_render_models(Page *page, const cJSON *result)
{
    static const TableColumn columns[] = {{"parameters", "parameters", show_billions},
                                          {"context", "max_model_len", show_count}};
    render_entries(page, json_at(result, "models"), "model", columns, COUNT_OF(columns));
    page_gap(page);
    page_line(page, "--model also takes a Hugging Face config.json, or its folder.");
}

/* Ends the row of a component or a router, and adds one for each of its parameters. */
static void add_details(Arena *arena, Table *table, const cJSON *component)
{
    table_cell(table, "%s", json_string_at(component, "summary", ""));
    const cJSON *parameters = json_at(component, "parameters");
    const cJSON *parameter = NULL;
    cJSON_ArrayForEach (parameter, parameters) {
        const char *number = text_format(arena, "%.10g", json_number_at(parameter, "default", NAN));
        const char *choices = json_string_at(parameter, "choices", NULL);
        table_row(table, "    %s=%s", json_string_at(parameter, "name", "?"),
                  json_string_at(parameter, "default", number));
        table_cell(table, "%s%s%s", json_string_at(parameter, "summary", ""),
                   choices != NULL ? ": " : "", choices != NULL ? choices : "");
    }
}

static void add_component(Arena *arena, Table *table, const cJSON *component)
{
    const char *decision = json_string_at(component, "decision", "?");
    table_row(table, "%s%s%s", strcmp(decision, "shared") == 0 ? "shared: " : decision,
              strcmp(decision, "shared") == 0 ? "" : "=", json_string_at(component, "name", "?"));
    add_details(arena, table, component);
}

void list_render_policies(Page *page, const cJSON *result)
{
    render_entries(page, json_at(result, "policies"), "policy", NULL, 0);
    page_gap(page);
    page_line(page, "NAME:key=value:key=value changes a component or a parameter, as in "
                    "--policy lru,predictive:allocation=on-demand.");
    page_gap(page);
    Table *table = table_create(page);
    table_align_left(table, 1);
    table_row(table, "component, and its parameters");
    const cJSON *components = json_at(result, "parts");
    const cJSON *component = NULL;
    cJSON_ArrayForEach (component, components) {
        add_component(page->arena, table, component);
    }
    table_finish(table);
}

void list_render_routers(Page *page, const cJSON *result)
{
    Table *table = table_create(page);
    table_align_left(table, 1);
    table_row(table, "router, and its parameters");
    const cJSON *routers = json_at(result, "routers");
    const cJSON *router = NULL;
    cJSON_ArrayForEach (router, routers) {
        table_row(table, "%s", json_string_at(router, "name", "?"));
        add_details(page->arena, table, router);
    }
    table_finish(table);
    page_gap(page);
    page_line(page, "NAME:key=value changes a parameter, as in --router skewed:share=0.7.");
}

void list_render_formats(Page *page, const cJSON *result)
{
    render_entries(page, json_at(result, "formats"), "format", NULL, 0);
    page_gap(page);
    page_line(page, "Formats are detected by content, gzipped or not. Any other CSV or JSON Lines "
                    "file works through --columns.");
}
