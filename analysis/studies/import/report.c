#include "analysis/studies/import/report.h"

#include <math.h>
#include <string.h>

#include "analysis/common/units.h"
#include "analysis/render/values.h"
#include "scenarios/parse/files.h"

enum {
    INDENT = 10,
    MAX_FILES_SHOWN = 12,
    MAX_VALUE_BYTES = 36
};

static const char *show_setting(Arena *arena, const char *key, const cJSON *value)
{
    if (strcmp(key, "workload") == 0 || strcmp(key, "server_metrics") == 0) {
        return "(in the scenario)";
    }
    if (strcmp(key, "observed") == 0) {
        return show_counted(arena, cJSON_GetArraySize(value), "point");
    }
    const cJSON *shown =
        cJSON_IsArray(value) && cJSON_GetArraySize(value) == 1 ? value->child : value;
    const char *text = cJSON_IsString(shown) ? shown->valuestring : json_print(arena, shown, false);
    text = text[0] == '/' ? path_base(text) : text;
    return strlen(text) > MAX_VALUE_BYTES ? text_format(arena, "%.*s...", MAX_VALUE_BYTES - 3, text)
                                          : text;
}

/* Without the folders of the files that it names, which are listed above. */
static const char *show_source(Arena *arena, const char *source)
{
    size_t count = 0;
    char **words = text_split(arena, source, ' ', &count);
    Text text = {.arena = arena};
    for (size_t i = 0; i < count; i++) {
        text_add(&text, "%s%s", i > 0 ? " " : "", path_base(words[i]));
    }
    return text_string(&text);
}

static void render_files(Page *page, const cJSON *result)
{
    const int count = cJSON_GetArraySize(json_at(result, "files"));
    for (int i = 0; i < count && i < MAX_FILES_SHOWN; i++) {
        const cJSON *file = cJSON_GetArrayItem(json_at(result, "files"), i);
        page_item(page, INDENT, i == 0 ? "Read" : "", "%s: %s", json_string_at(file, "path", ""),
                  json_string_at(file, "kind", ""));
    }
    if (count > MAX_FILES_SHOWN) {
        page_item(page, INDENT, "", "and %d more", count - MAX_FILES_SHOWN);
    }
    if (json_string_at(result, "engine_version", NULL) != NULL) {
        page_item(page, INDENT, "Version", "vLLM %s", json_string_at(result, "engine_version", ""));
    }
}

static void render_settings(Page *page, const cJSON *result)
{
    const cJSON *sources = json_at(result, "sources");
    if (!cJSON_IsObject(sources) || sources->child == NULL) {
        return;
    }
    page_gap(page);
    Table *table = table_create(page);
    table_align_left(table, 1);
    table_align_left(table, 2);
    table_row(table, "setting");
    table_cell(table, "value");
    table_cell(table, "from");
    for (const cJSON *source = sources->child; source != NULL; source = source->next) {
        const cJSON *value = json_at(json_at(result, "scenario"), source->string);
        if (value != NULL && cJSON_IsString(source)) {
            table_row(table, "%s", source->string);
            table_cell(table, "%s", show_setting(page->arena, source->string, value));
            table_cell(table, "%s", show_source(page->arena, source->valuestring));
        }
    }
    table_finish(table);
}

static void render_measurements(Page *page, const cJSON *result)
{
    Arena *arena = page->arena;
    const cJSON *traffic = json_at(result, "traffic");
    const cJSON *pool = NULL;
    page_gap(page);
    cJSON_ArrayForEach (pool, json_at(result, "pools")) {
        const double blocks = json_number_at(pool, "kv_blocks", NAN);
        const double estimate = json_number_at(pool, "estimated_kv_blocks", NAN);
        const double block_size = json_number_at(pool, "block_size", NAN);
        if (isnan(blocks)) {
            page_item(page, INDENT, "KV pool",
                      "%s tokens, by the log; its blocks depend on the model",
                      show_count_at(arena, pool, "logged_tokens"));
            continue;
        }
        page_item(page, INDENT, "KV pool", "%s usable blocks%s on each %s%s",
                  show_count(arena, blocks),
                  isnan(block_size)
                      ? ""
                      : text_format(arena, " of %s", show_counted(arena, block_size, "token")),
                  json_string_at(pool, "role", "replica"),
                  isnan(estimate)
                      ? ""
                      : text_format(arena, "; kvsim would have estimated %s (%+.1f%%)",
                                    show_count(arena, estimate), 100 * (estimate / blocks - 1)));
    }
    if (traffic != NULL) {
        const double hit_rate = json_number_at(traffic, "prefix_hit_rate", NAN);
        page_item(
            page, INDENT, "Traffic",
            "%s requests a second, from %s in %s; a mean prompt of %s tokens and output of %s%s",
            show_number(arena, json_number_at(traffic, "requests_per_s", NAN)),
            show_count_at(arena, traffic, "requests"),
            show_time(arena, json_number_at(traffic, "duration_s", NAN)),
            show_number(arena, json_number_at(traffic, "mean_prompt_tokens", NAN)),
            show_number(arena, json_number_at(traffic, "mean_output_tokens", NAN)),
            isnan(hit_rate)
                ? ""
                : text_format(arena, "; a hit rate of %s", show_share(arena, hit_rate)));
    }
}

static void render_sentences(Page *page, const char *label, const cJSON *sentences)
{
    const cJSON *sentence = NULL;
    page_gap(page);
    cJSON_ArrayForEach (sentence, sentences) {
        if (cJSON_IsString(sentence)) {
            page_item(page, INDENT, sentence == sentences->child ? label : "", "%s",
                      sentence->valuestring);
        }
    }
}

void import_render(Page *page, const cJSON *result)
{
    const char *out = json_string_at(result, "out", NULL);
    const char *useful = json_string_at(result, "most_useful_file", NULL);
    render_files(page, result);
    render_settings(page, result);
    render_measurements(page, result);
    render_sentences(page, "Assumed", json_at(result, "assumed"));
    render_sentences(page, "Lacks", json_at(result, "lacks"));
    page_gap(page);
    if (useful != NULL) {
        page_line(page, "The one further file that would help most is %s.", useful);
    }
    if (out == NULL) {
        page_line(page, "No scenario was written; give --out SCENARIO.json.");
    } else {
        page_styled(page, STYLE_BOLD, "Wrote %s.%s", out,
                    json_at(result, "scenario.observed") != NULL &&
                            cJSON_GetArraySize(json_at(result, "lacks")) == 0
                        ? " Next, `kvsim calibrate` fits its step times to this server."
                        : "");
    }
    page_notes(page, result);
}
